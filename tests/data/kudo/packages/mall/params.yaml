parameters:
  - {name: IMAGE, default: "registry.example.com/kiosk:v1"}
