"""op-uninstall on OLM."""

from kubectl_plugins.engines.olm.uninstall.plan import plan_uninstall as plan_uninstall
