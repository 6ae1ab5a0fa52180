# A plugin for k9s: Shift-W says why the selected resource doesn't work.
plugins:
  op-status:
    shortCut: Shift-W
    description: Why is it stuck?
    scopes: [all]
    command: sh
    background: false
    # The names are arguments, and no part of the script, so that the shell takes them as text.
    args:
      - -c
      - 'kubectl op-status "$@"; printf "\nPress Enter to go back. "; read -r _'
      - op-status
      - $RESOURCE_NAME.$RESOURCE_GROUP/$NAME
      - --namespace=$NAMESPACE
      - --context=$CONTEXT
      - --kubeconfig=$KUBECONFIG
