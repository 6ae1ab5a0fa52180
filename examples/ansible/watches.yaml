- group: ansible.example.com
  version: v1
  kind: Greeting
  role: greeting
