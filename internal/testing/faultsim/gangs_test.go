package faultsim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
)

const (
	gangsWhole       invariant = "no running gang is broken"
	provisionedTruly invariant = "no request is provisioned that cannot be met"
	answersStand     invariant = "no request's answer is taken back"
	requestsAnswered invariant = "in the end every request is answered"
)

// gangs adds a workload whose pods start together, and a gang of which one pod fits no node.
// The judge knows nothing of the second, so any node for it counts as bought in vain.
func gangs() feature {
	return feature{name: "gangs", oneIn: 4, begin: beginGangs, safeguards: map[string]sabotage{
		"ordering for a whole gang or none": {
			breaks: boughtOnce, distort: func(_ *simulation, state *cluster.State) { state.Unread = []string{cluster.KindPodGroup} },
		},
		"keeping a running gang's nodes": {
			breaks: gangsWhole,
			distort: func(_ *simulation, state *cluster.State) {
				state.PodGroups = []*cluster.PodGroup{fixture.PodGroup("gang", 0).PodGroup, fixture.PodGroup("hopeless", 4).PodGroup}
			},
		},
	}}
}

// memberCPU is the size of a gang's pods. Where all pods are alike, so are these.
func (s *simulation) memberCPU(dice *rand.Rand) string {
	if s.uniform {
		return "1"
	}
	return pick(dice, []string{"500m", "1", "2"})
}

func beginGangs(s *simulation, dice *rand.Rand) {
	s.Add(fixture.PodGroup("hopeless", 4))
	for i, cpu := range []string{"2", "2", "2", "100"} {
		s.CreatePod(fixture.Pod(fmt.Sprint("hopeless-", i)).Requests(cpu, "1Gi").MemberOf("hopeless").Obj())
	}
	pod := fixture.Template(s.memberCPU(dice), "1Gi").MemberOf("gang")
	gang := s.AddWorkloadOf(cluster.KindReplicaSet, "gang", fixture.ReplicaSet("gang", dice.Int32N(maxReplicas), pod))
	zonal := !s.uniform && dice.IntN(2) == 0
	s.note("the gang's pods have %s cpu; it keeps to one zone: %v", pod.Spec.Containers[0].Resources.Requests.Cpu(), zonal)

	// Whatever size the load gives it, all of it must run.
	minCount, failed := int32(0), sets.New[string]()
	follow := func() {
		if want := max(1, s.ReplicasOf(gang)); want != minCount {
			group := fixture.PodGroup("gang", want)
			if minCount, s.PodGroups = want, slices.Clone(s.PodGroups); zonal {
				group.Within(corev1.LabelTopologyZone)
			}
			s.Add(group)
		}
		for _, node := range s.Nodes {
			if !nodeutil.IsNodeReady(node) && len(s.Tenants(node.Name)) > 0 {
				failed.Insert(node.Name)
			}
		}
	}
	follow()
	s.onStep = append(s.onStep, follow)
	s.onWrite = append(s.onWrite, func(call worldtest.Call) {
		if pod := s.Pod(call.Name); call.Verb == worldtest.Evict && pod != nil && cluster.PodGroupOf(pod) != "" && !failed.Has(pod.Spec.NodeName) {
			s.judge.fail(gangsWhole, "%s", call)
		}
	})
	// Room in another zone is of no use to it.
	s.demands = append(s.demands, func(facts *cluster.State) ([]*corev1.Pod, bool) {
		members := cluster.NewIndex(facts).Workload(fixture.Namespace, "apps/v1", gang.Kind, gang.Name)
		return nil, !zonal || members.ActivePods() == members.Replicas() && !slices.ContainsFunc(members.Pods, func(pod *corev1.Pod) bool {
			node := s.Node(pod.Spec.NodeName)
			return node == nil || !worldtest.IsOpen(node) || failed.Has(node.Name)
		})
	})
}

// keepsToAZone reports whether a workload is a gang that one pod in another zone would leave unable to run.
func (s *simulation) keepsToAZone(workload *worldtest.Workload) bool {
	group := world.Find(s.PodGroups, fixture.Namespace, workload.Name)
	return group != nil && group.TopologyKey() != ""
}

// gangWaits reports whether the gang lacks nodes. While a backoff denies it the rest, it gives back those that it has.
func (s *simulation) gangWaits() bool {
	return slices.ContainsFunc(s.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" && cluster.PodGroupOf(pod) == "gang" })
}

// provisioningRequests adds a queue that admits one job after another by Kueue's rules, and a request that cannot be met.
func provisioningRequests() feature {
	return feature{name: "ProvisioningRequests", oneIn: 4, begin: beginRequests, safeguards: map[string]sabotage{
		"counting a request's pods once": {
			breaks: boughtOnce,
			distort: func(_ *simulation, state *cluster.State) {
				state.Pods = edited(state.Pods, func(pod *corev1.Pod) { delete(pod.Annotations, cluster.ConsumesAnnotation) })
				state.ProvisioningRequests = slices.Clone(state.ProvisioningRequests)
				for i, request := range state.ProvisioningRequests {
					state.ProvisioningRequests[i] = world.With(request, func(r *cluster.ProvisioningRequest) { r.Status.Conditions = nil })
				}
			},
		},
	}}
}

// queue has at most one job at a time.
type queue struct {
	s    *simulation
	dice *rand.Rand
	// jobs has the pods of every job so far, by the name of its request.
	jobs map[string][]*corev1.Pod
	name string
	// admitAt is set once the request is provisioned, and endAt once the pods are created.
	admitAt, endAt time.Time
}

func beginRequests(s *simulation, dice *rand.Rand) {
	config := &s.options.Planner.Gangs
	config.Requests, config.InitialBackoff, config.MaxBackoff = true, 10*time.Second, 40*time.Second
	q := &queue{s: s, dice: dice, jobs: map[string][]*corev1.Pod{}}
	q.put(fixture.Request("hopeless").For(3, fixture.Template("2", "1Gi")).For(1, fixture.Template("100", "1Gi")))
	s.onStep = append(s.onStep, q.step)
	s.demands = append(s.demands, q.demand)
}

func (q *queue) put(request fixture.RequestBuilder) {
	s := q.s
	request.CreationTimestamp = metav1.Now()
	s.PodTemplates, s.ProvisioningRequests = slices.Clone(s.PodTemplates), slices.Clone(s.ProvisioningRequests)
	s.Add(request)
	s.PutRequest(request.ProvisioningRequest)
	s.Wake()
}

func (q *queue) submit() {
	q.name = fmt.Sprint("job", len(q.jobs))
	request := fixture.Request(q.name)
	for set := range 1 + q.dice.IntN(2) {
		count, cpu := 1+q.dice.Int32N(6), q.s.memberCPU(q.dice)
		request = request.For(count, fixture.Template(cpu, "1Gi"))
		q.s.note("%s asks for %d pods of %s cpu", q.name, count, cpu)
		for i := range count {
			q.jobs[q.name] = append(q.jobs[q.name], fixture.Pod(fmt.Sprintf("%s-%d-%d", q.name, set, i)).Requests(cpu, "1Gi").Consumes(q.name).Obj())
		}
	}
	q.put(request)
	q.s.disturb(time.Minute)
}

func (q *queue) step() {
	s := q.s
	if hopeless := world.Find(s.ProvisioningRequests, fixture.Namespace, "hopeless"); hopeless != nil && hopeless.Is(cluster.RequestProvisioned) {
		s.judge.fail(provisionedTruly, "%+v", hopeless.Status)
	}
	request := world.Find(s.ProvisioningRequests, fixture.Namespace, q.name)
	if request == nil {
		if s.stormy() && q.dice.IntN(20) == 0 {
			q.submit()
		}
		return
	}
	s.judge.restlessAt = time.Now()
	s.disturb(time.Minute)
	switch provisioned := request.Is(cluster.RequestProvisioned); {
	case !q.admitAt.IsZero() && !provisioned:
		s.judge.fail(answersStand, "%s: %+v", q.name, request.Status)
	case !q.endAt.IsZero():
		if time.Now().After(q.endAt) {
			q.end(request, "has run")
		}
	case request.Over():
		q.end(request, "is refused")
	case !provisioned && time.Since(s.calmAt) > settleTime/2:
		s.judge.fail(requestsAnswered, "%s: %+v", q.name, request.Status)
	case !provisioned:
		if s.stormy() && q.dice.IntN(150) == 0 {
			q.end(request, "is withdrawn")
		}
	case q.admitAt.IsZero():
		s.note("%s is provisioned", q.name)
		q.admitAt = time.Now().Add(between(q.dice, 0, 40*time.Second))
	case time.Now().After(q.admitAt):
		for _, pod := range q.jobs[q.name] {
			s.CreatePod(new(*pod))
		}
		s.Wake()
		q.endAt = time.Now().Add(between(q.dice, 10*time.Second, time.Minute))
	}
}

func (q *queue) end(request *cluster.ProvisioningRequest, how string) {
	q.s.note("%s %s", q.name, how)
	for _, pod := range q.jobs[q.name] {
		world.Drop(&q.s.Pods, pod.Namespace, pod.Name)
	}
	q.s.DropRequest(request)
	q.s.Changed()
	q.admitAt, q.endAt = time.Time{}, time.Time{}
}

// demand returns the pods that open requests wanted room for, beyond those that had a node.
func (q *queue) demand(facts *cluster.State) (pods []*corev1.Pod, known bool) {
	for _, request := range facts.ProvisioningRequests {
		for _, pod := range q.jobs[request.Name] {
			if created := world.Find(facts.Pods, pod.Namespace, pod.Name); !request.Over() && (created == nil || created.Spec.NodeName == "") {
				pods = append(pods, pod)
			}
		}
	}
	return pods, true
}
