from kubectl_plugins.cluster.kinds import DAEMON_SET, DEPLOYMENT, STATEFUL_SET
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.engines.api.engine import Engine
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.operator import assess_operator
from kubectl_plugins.health.operators.parts import Parts


class Labelled(Engine):
    name = title = "labelled"

    def operators(self, snapshot, namespace):
        kinds, labels = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET), Selector.parse("example.com/operator")
        return [each for kind in kinds for each in snapshot.list(kind, namespace, labels=labels)]

    def find(self, snapshot, name, namespace):
        return [each for each in self.operators(snapshot, namespace) if each.name == name]

    def judge(self, snapshot, operator, now, options):
        assessment = Assessment(snapshot, now, options.detail)
        crds = operator.annotations.get("example.com/crds", "").split()
        assess_operator(assessment, Parts(workloads=[operator], crds=crds), depth=0)
        return assessment.report(operator.name, operator.namespace, self.name)


ENGINE = Labelled()
