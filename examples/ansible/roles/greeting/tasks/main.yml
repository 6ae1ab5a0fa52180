# Straight through the operator's API proxy, so that the example needs no collection.
# With operator_sdk.util installed, k8s_status does the same.
- name: Write the greeting into the status
  ansible.builtin.uri:
    url: "http://localhost:8888/apis/ansible.example.com/v1/namespaces/{{ meta.namespace }}/greetings/{{ meta.name }}/status"
    method: PATCH
    use_proxy: false
    headers: {Content-Type: application/merge-patch+json}
    body_format: json
    body:
      status:
        message: "Hello, {{ _ansible_example_com_greeting_spec.name }}"
  vars:
    meta: "{{ ansible_operator_meta }}"
