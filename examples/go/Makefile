.PHONY: manifests

# The role and the webhook configurations come from the markers in the source.
manifests:
	go tool controller-gen rbac:roleName=go-greeter webhook paths=./internal/...
