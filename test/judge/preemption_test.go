package judge

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

// priorityLevels is how many priority classes there are, from -2 upwards.
const priorityLevels = 10

func priorityClass(level int) string { return fmt.Sprint("level-", level) }

func TestSchedulerConfirmsRandomPreemptions(t *testing.T) {
	first, last := seeds(t, "1-4")
	c, extender := startCourt(t)
	for level := range priorityLevels {
		c.Create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: priorityClass(level)}, Value: int32(level - 2)},
			&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: priorityClass(level) + "-never"}, Value: int32(level - 2), PreemptionPolicy: new(corev1.PreemptNever)})
	}
	var clusters, preemptions, victims int
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			h := openHearing(t, c, extender, generateCrowded(seed))
			h.settleResidents(seed)
			p, before := h.plan(), preemptions
			if objection := h.confirmPreemptions(p); objection != "" {
				t.Fatal(objection)
			}
			for _, placed := range p.Placements {
				preemptions, victims = preemptions+min(1, len(placed.Preempts)), victims+len(placed.Preempts)
			}
			clusters += min(1, preemptions-before)
		})
	}
	t.Logf("confirmed %d preemptions, of %d victims, in %d of %d clusters", preemptions, victims, clusters, last-first+1)

	t.Run("wrong victim", func(t *testing.T) {
		s := scenario{nodes: map[string]*declared.NodeGroup{"node": newGroup("general", 1, kubelet.Resources("4", "16Gi"))}}
		for level := range 3 {
			pod := harness.Pod(priorityClass(level), "2", "1Gi")
			if pod.Spec.PriorityClassName = pod.Name; level < 2 {
				pod.Spec.NodeName, s.objects = "node", append(s.objects, pod)
			} else {
				s.pending = append(s.pending, pod)
			}
		}
		wrong := &plan.Plan{Placements: []plan.Placement{{Pod: "default/level-2", Node: "node", Preempts: []string{"default/level-1"}}}}
		if got := openHearing(t, c, extender, s).confirmPreemptions(wrong); !strings.Contains(got, "evicts [default/level-0]") {
			t.Errorf("got the objection %q", got)
		}
	})
}

// generateCrowded returns full nodes, and pending pods that outrank some of what runs. They are
// listed as the scheduler's queue has them: each app has a priority of its own.
func generateCrowded(seed uint64) scenario {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), scenario: scenario{nodes: map[string]*declared.NodeGroup{}}, apps: 6}
	for n := range 2 + g.IntN(4) {
		node, cores := fmt.Sprint("node-", n), pick(g, 2, 4, 4)
		g.nodes[node] = newGroup(node, 1, kubelet.Resources(fmt.Sprint(cores), pick(g, "8Gi", "16Gi")))
		labels := g.nodes[node].Spec.Template.Labels
		labels[corev1.LabelTopologyZone], labels["disk"] = g.zone(), pick(g, "ssd", "hdd")
		for i, free := 0, cores*1000; free >= 500; i++ {
			cpu := min(free, pick(g, 500, 700, 1000, 1500))
			pod := harness.Pod(fmt.Sprint(node, "-resident-", i), fmt.Sprint(cpu, "m"), pick(g, "256Mi", "1Gi"))
			pod.Labels, pod.Spec.NodeName, pod.Spec.PriorityClassName = g.anyApp().MatchLabels, node, priorityClass(g.IntN(priorityLevels-3))
			if g.chance(10) {
				pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: g.antiAffinity(g.anyApp())}
			}
			if i == 0 && g.chance(40) {
				pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8000}}
			}
			g.objects, free = append(g.objects, pod), free-cpu
		}
	}
	for i, level := 0, priorityLevels-1; i < 1+g.IntN(3); i, level = i+1, level-1-g.IntN(2) {
		app := fmt.Sprint("app-", i)
		model := harness.Pod(app, pick(g, "600m", "1", "1500m", "2500m"), pick(g, "256Mi", "1Gi", "6Gi"))
		model.Spec.PriorityClassName = priorityClass(level) + pick(g, "", "", "", "", "", "-never")
		g.addNodeRules(&model.Spec)
		g.addPodRules(&model.Spec, appSelector(app))
		for replica := range 1 + g.IntN(3) {
			pod := model.DeepCopy()
			pod.Name = fmt.Sprint(app, "-", replica)
			g.pending = append(g.pending, pod)
		}
	}
	return g.scenario
}

// settleResidents gives the running pods different ages, so that the scheduler never tosses a coin, and gives some a budget.
func (h *hearing) settleResidents(seed uint64) {
	ctx, random, pods := h.t.Context(), rand.New(rand.NewPCG(seed, 2)), h.Pods("")
	for i, age := range random.Perm(len(pods)) {
		patch := fmt.Appendf(nil, `{"status":{"startTime":%q}}`, time.Date(2026, 1, 1, 0, age, 0, 0, time.UTC).Format(time.RFC3339))
		_, err := h.Client.CoreV1().Pods(pods[i].Namespace).Patch(ctx, pods[i].Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		harness.Must(h.t, err)
	}
	budgets := h.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	harness.Must(h.t, budgets.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
	for _, n := range random.Perm(6)[:random.IntN(4)] {
		app, allowed := fmt.Sprint("app-", n), random.Int32N(2)
		budget, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: appSelector(app), MaxUnavailable: new(intstr.FromInt32(allowed))},
		}, metav1.CreateOptions{})
		harness.Must(h.t, err)
		running := int32(len(h.Pods("app=" + app)))
		budget.Status = policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: budget.Generation, DisruptionsAllowed: min(allowed, running), ExpectedPods: running, CurrentHealthy: running, DesiredHealthy: max(0, running-allowed),
		}
		_, err = budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{})
		harness.Must(h.t, err)
	}
}

// confirmPreemptions submits the pods in turn, and those that are refused again while others get a
// place. The scheduler is free to pick any victims. Each outcome must be one that the plan has for that app.
func (h *hearing) confirmPreemptions(p *plan.Plan) (objection string) {
	planned := slices.Clone(p.Placements)
	waiting := slices.Clone(h.pending)
	for before := 0; len(waiting) != before && objection == ""; {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(pod *corev1.Pod) bool {
			if objection != "" {
				return false
			}
			alike := func(placed plan.Placement) bool { return h.pod(placed.Pod).Labels["app"] == pod.Labels["app"] }
			var allowed []string
			for _, placed := range planned {
				if alike(placed) {
					allowed = append(allowed, placed.Node)
				}
			}
			node, victims := h.submit(pod, allowed)
			at := slices.IndexFunc(planned, func(placed plan.Placement) bool {
				return alike(placed) && placed.Node == node && slices.Equal(placed.Preempts, victims)
			})
			if at >= 0 {
				planned = slices.Delete(planned, at, at+1)
			} else if node != "" {
				objection = fmt.Sprintf("%s goes to %s and evicts %v; the plan has %+v", pod.Name, node, victims, p.Placements)
			}
			return at >= 0
		})
	}
	if objection == "" && len(planned) > 0 {
		objection = fmt.Sprintf("the scheduler does not make these placements: %+v", planned)
	}
	return objection
}

// submit returns the node that the scheduler finds for a pod, and the pods that it evicts. Where
// several have room, one of those allowed is taken. The pod stays in the cluster only on an allowed node.
func (h *hearing) submit(pod *corev1.Pod, allowed []string) (node string, victims []string) {
	staying := func() sets.Set[string] {
		names := sets.New[string]()
		for _, pod := range h.Pods("") {
			if pod.DeletionTimestamp == nil {
				names.Insert(pod.Namespace + "/" + pod.Name)
			}
		}
		return names
	}
	pods, before := h.Client.CoreV1().Pods(pod.Namespace), staying()
	pod = pod.DeepCopy()
	pod.Annotations = map[string]string{allowAnnotation: strings.Join(allowed, ",")}
	pod, err := pods.Create(h.t.Context(), pod, metav1.CreateOptions{})
	harness.Must(h.t, err)
	h.Eventually("the scheduler is done with "+pod.Name, func() (err error) {
		if pod, err = pods.Get(h.t.Context(), pod.Name, metav1.GetOptions{}); err != nil {
			return err
		}
		node = cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)
		return harness.Equal(harness.Bound(pod) || harness.Unschedulable(pod) && !slices.Contains(allowed, node), true)
	})
	if !harness.Bound(pod) {
		node = cmp.Or(node, strings.Join(h.extender.heard(pod), " or "))
		harness.Must(h.t, pods.Delete(h.t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	}
	return node, sets.List(before.Difference(staying()))
}
