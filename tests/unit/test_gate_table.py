"""Each row of the gate's table, given to each path that can have it."""

import pytest

from kubectl_plugins.cluster import kinds
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.support.errors import Error
from tests.support import write_paths as paths
from tests.support.objects import make
from tests.support.random_clusters import FOREIGN, add_claim, add_user_of
from tests.support.write_paths import HOME, carry_out, new_cluster

DELETING = (*paths.REMOVALS, paths.helm_upgrade, paths.olm_upgrade)
OVERWRITING = tuple(path for path in paths.UPDATES if path is not paths.migration)
each_deleting = pytest.mark.parametrize("make_path", DELETING, ids=lambda path: path.__name__)
each_overwriting = pytest.mark.parametrize("make_path", OVERWRITING, ids=lambda path: path.__name__)


class Case:
    def __init__(self, make_path, *changes):
        self.cluster = cluster = new_cluster(0)
        self.changes = [change(cluster) for change in changes]
        self.path = make_path(cluster, self.changes, False) if make_path in paths.UPDATES else make_path(cluster, False)
        self.place = (self.path.deletes and self.path.deletes.namespace) or HOME

    def owned(self, kind, **options):
        return self.cluster.add(make(kind, "mine", self.place * kind.namespaced, owners=[self.path.deletes], **options))

    def run(self, **consent):
        outcome = carry_out(self.cluster, self.path, Consent(**consent), delete_operands=True)
        assert not self.path.deletes or self.path.deletes.uid not in outcome.live
        return outcome

    def refusal(self, **consent):
        with pytest.raises(Refused) as refused:
            self.run(**consent)
        return refused.value

    def codes(self, **consent):
        return [finding.code for finding in self.refusal(**consent).findings]


def saved(outcome):
    return {item["metadata"]["uid"] for item in outcome.saved}


@each_deleting
@pytest.mark.parametrize("kind", [kinds.SECRET, kinds.CONFIG_MAP, FOREIGN], ids=lambda kind: kind.name)
def test_data_that_is_deleted_is_saved_first(make_path, kind):
    case = Case(make_path)
    item, outcome = case.owned(kind), case.run()
    assert item.uid in saved(outcome) and item.uid not in outcome.live


@each_overwriting
def test_data_that_is_overwritten_is_saved_first(make_path):
    case = Case(make_path, paths.overwritten_secret)
    ((live, _),), outcome = case.changes, case.run()
    assert live.uid in saved(outcome) and outcome.live[live.uid]["data"] == {"key": "placeholder"}


def test_what_a_migration_rewrites_is_saved_first():
    assert [item["metadata"]["name"] for item in Case(paths.migration).run().saved] == ["main"]


def test_what_a_record_that_stays_has_is_not_saved_again():
    assert Case(paths.helm_upgrade).run().saved == []


@each_deleting
def test_what_a_running_workload_uses_stays(make_path):
    case = Case(make_path)
    add_user_of(case.cluster, secret := case.owned(kinds.SECRET))
    assert secret.uid in case.run(force=True, delete_volumes=True).live


@each_deleting
def test_a_claim_stays_until_its_flag_is_given(make_path):
    case = Case(make_path)
    claim = add_claim(case.cluster, "mine", case.place, owners=[case.path.deletes])
    assert case.run(force=True).live[claim.uid].owner_uids == set()
    assert claim.uid not in case.run(delete_volumes=True).live


@pytest.mark.parametrize("make_path", [paths.helm_upgrade, paths.files_apply, paths.kudo_upgrade, paths.op_dev])
def test_a_claim_that_nothing_can_keep_stops_it(make_path):
    case = Case(make_path, paths.scale_down)
    assert case.codes() == case.codes(force=True) == ["VolumesWouldGo"]
    assert sum(item.kind == "PersistentVolumeClaim" for item in case.run(delete_volumes=True).live.values()) == 1


@each_overwriting
def test_a_field_in_use_stops_it_until_forced(make_path):
    case = Case(make_path, paths.dropped_field)
    assert case.codes() == case.codes(delete_volumes=True, accept_data_loss=True) == ["FieldsDropped"]
    assert {"CustomResourceDefinition", "Typed"} <= {item["kind"] for item in case.run(force=True).saved}


@pytest.mark.parametrize("make_path", [paths.olm_v1_uninstall, paths.groups_repair])
def test_what_is_in_an_owned_namespace_stops_it_until_forced(make_path):
    case = Case(make_path)
    secret = case.cluster.add(make(kinds.SECRET, "key", case.owned(kinds.NAMESPACE).name))
    assert case.codes() == ["CustomResourcesRemain"]
    assert secret.uid in saved(case.run(force=True))
    add_claim(case.cluster, "data", "mine")
    assert case.codes() == ["VolumesWouldGo", "CustomResourcesRemain"]
    assert case.codes(force=True) == ["VolumesWouldGo"]


@each_deleting
def test_finalizers_need_a_decision(make_path):
    case = Case(make_path)
    resource = case.owned(FOREIGN, metadata={"finalizers": ["tidy"]})
    claim = add_claim(case.cluster, "data", case.place, metadata={"labels": {"of": resource.name}})
    assert case.codes() == case.codes(force=True) == ["FinalizersWouldRun"]
    skipped, run = case.run(finalizers="skip"), case.run(finalizers="run")
    assert (skipped.finalized, resource.uid in skipped.live, claim.uid in skipped.live) == (set(), False, True)
    assert (run.finalized, run.erased, claim.uid in saved(run)) == ({resource.uid}, set(), True)
    assert case.run(delete_volumes=True).finalized == {resource.uid}


@each_deleting
@pytest.mark.parametrize("gap", [Gap.FORBIDDEN, Gap.UNAVAILABLE])
@pytest.mark.parametrize("kind", [kinds.VOLUME_CLAIM, kinds.CONFIG_MAP, FOREIGN], ids=lambda kind: kind.name)
def test_data_that_cannot_be_seen_stops_it(make_path, kind, gap):
    case = Case(make_path)
    case.cluster.hidden[kind.name] = gap
    refusal = case.refusal(force=True, delete_volumes=True)
    assert refusal.findings[0].code == "CannotCheck"
    assert (f'resources: ["{kind.plural}"], verbs: [list]' in refusal.fix) == (gap is Gap.FORBIDDEN)
    case.run(accept_data_loss=True)


@each_overwriting
@pytest.mark.parametrize("gap", [Gap.FORBIDDEN, Gap.UNAVAILABLE])
def test_resources_that_cannot_be_seen_stop_a_new_schema(make_path, gap):
    case = Case(make_path, paths.dropped_field)
    case.cluster.hidden["Typed"] = gap
    with pytest.raises(Error, match=r"(?i)typed"):
        case.run(force=True)


@each_deleting
def test_a_kind_that_holds_no_data_matters_only_where_it_owns_some(make_path):
    case = Case(make_path)
    case.cluster.hidden |= dict.fromkeys((kinds.JOB.name, kinds.LEASE.name), Gap.FORBIDDEN)
    job = case.owned(kinds.JOB)
    case.run()
    add_claim(case.cluster, "data", case.place, owners=[job])
    assert "Jobs cannot be read" in case.refusal().message
