apiVersion: v2
name: defs
version: 1.0.0
