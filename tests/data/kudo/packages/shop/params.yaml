apiVersion: kudo.dev/v1beta1
parameters:
  - {name: IMAGE, default: "registry.example.com/shop:v1", description: The image to run.}
  - {name: REPLICAS, type: integer, default: 1}
  - {name: RETENTION_MS, default: 432000000}
  - {name: GREETING, default: ""}
  - {name: MOOD, default: calm, enum: [calm, broken, clingy]}
  - {name: DISK, default: 1Gi, immutable: true}
  - {name: SCHEDULE, required: false, trigger: backup}
  - {name: TAGS, type: array, default: [new, 1.10]}
