resources:
  - bases/greetings.yaml
patches:
  - path: patches/conversion.yaml
