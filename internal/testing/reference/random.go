package reference

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	storagehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/tandem/tandem/simulator"
)

// Driver is the CSI driver of every random volume.
const Driver = "disk.example.com"

var (
	zones      = []string{"a", "b", "c", "d"}
	apps       = []string{"web", "db", "cache", "batch"}
	namespaces = []string{"shop", "ops"}
	dedicated  = corev1.Taint{Key: "dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule}
)

// Random draws small clusters from few labels, zones and ports, so that rules collide often.
type Random struct {
	*rand.Rand
	// Storage collects the namespaces, classes, claims and volumes that the pods drawn so far need.
	Storage simulator.Cluster
	serial  int
}

// NewRandom returns a generator that depends only on the seed.
func NewRandom(seed uint64) *Random {
	r := &Random{Rand: rand.New(rand.NewPCG(seed, 0))}
	for _, name := range namespaces {
		r.Storage.Namespaces = append(r.Storage.Namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"team": name}}})
	}
	r.Storage.StorageClasses = []*storagev1.StorageClass{{
		ObjectMeta: metav1.ObjectMeta{Name: "disk"}, Provisioner: Driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}}
	return r
}

// OneIn is true once in n times.
func (r *Random) OneIn(n int) bool { return r.IntN(n) == 0 }

func pick[T string | int64](r *Random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *Random) name(prefix string) string {
	r.serial++
	return fmt.Sprintf("%s-%04d", prefix, r.serial)
}

// Machine draws a ready node and its CSINode.
func (r *Random) Machine() simulator.Machine {
	name := r.name("node")
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{
		corev1.LabelHostname: name, "disk": pick(r, "ssd", "hdd"),
	}}}
	if !r.OneIn(12) {
		node.Labels[corev1.LabelTopologyZone] = pick(r, zones...)
	}
	if r.OneIn(6) {
		node.Spec.Taints = []corev1.Taint{dedicated}
	}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	node.Status.Allocatable = corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(pick[int64](r, 2, 4, 8), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(pick[int64](r, 4, 8, 32)<<30, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(pick[int64](r, 5, 12, 110), resource.DecimalSI),
	}
	node.Status.Capacity = node.Status.Allocatable
	limit := &storagev1.VolumeNodeResources{Count: new(int32(1 + r.IntN(4)))}
	return simulator.Machine{Node: node, CSINode: &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: Driver, NodeID: name, Allocatable: limit}}},
	}}
}

// Workload draws up to n alike pods that have no node.
func (r *Random) Workload(n int) []*corev1.Pod {
	template := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pick(r, namespaces...), Labels: map[string]string{"app": pick(r, apps...), "rev": pick(r, "1", "2")}}}
	r.drawResources(&template.Spec)
	r.drawNodeRules(&template.Spec)
	r.drawPodRules(&template)
	mount := r.drawMount(template.Namespace)

	pods := make([]*corev1.Pod, 1+r.IntN(n))
	for i := range pods {
		pod := template.DeepCopy()
		pod.Name = r.name(pod.Labels["app"])
		pod.UID, pod.Labels["instance"] = types.UID(pod.Name), pod.Name
		if mount != nil {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: mount()},
			}}}
		}
		pods[i] = pod
	}
	return pods
}

func (r *Random) drawResources(spec *corev1.PodSpec) {
	container := func(name string) corev1.Container {
		return corev1.Container{Name: name, Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(pick(r, "0", "100m", "250m", "700m", "1500m")),
			corev1.ResourceMemory: resource.MustParse(pick(r, "128Mi", "512Mi", "1.5Gi", "3Gi")),
		}}}
	}
	spec.Containers = []corev1.Container{container("main")}
	if r.OneIn(5) {
		spec.InitContainers = []corev1.Container{container("init")}
		if r.OneIn(2) {
			spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
	}
	if r.OneIn(8) {
		port := int32(pick[int64](r, 80, 443))
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port, HostPort: port, Protocol: corev1.ProtocolTCP}}
	}
	if r.OneIn(5) {
		spec.Priority = new(int32(100))
	}
}

func (r *Random) drawNodeRules(spec *corev1.PodSpec) {
	if r.OneIn(3) {
		spec.Tolerations = []corev1.Toleration{{Key: dedicated.Key, Operator: corev1.TolerationOpExists}}
	}
	if r.OneIn(6) {
		spec.NodeSelector = map[string]string{"disk": "ssd"}
	}
	if r.OneIn(8) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: zoneSelector(pick(r, zones...), pick(r, zones...)),
		}}
	}
}

func zoneSelector(zones ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: zones},
	}}}}
}

func (r *Random) drawPodRules(pod *corev1.Pod) {
	spec := &pod.Spec
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelHostname} {
		if r.OneIn(3) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, r.drawSpread(pod, key))
		}
	}
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if r.OneIn(5) {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: r.drawTerms(pod)}
	}
	if r.OneIn(6) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: r.drawTerms(pod)}
	}
}

func (r *Random) drawSpread(pod *corev1.Pod, key string) corev1.TopologySpreadConstraint {
	c := corev1.TopologySpreadConstraint{TopologyKey: key, MaxSkew: int32(1 + r.IntN(2)), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: r.drawSelector(pod)}
	if r.OneIn(5) {
		c.MinDomains = new(int32(2 + r.IntN(3)))
	}
	if r.OneIn(4) {
		c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	if r.OneIn(4) {
		c.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	}
	if r.OneIn(5) {
		c.MatchLabelKeys = []string{"rev"}
	}
	return c
}

func (r *Random) drawTerms(pod *corev1.Pod) []corev1.PodAffinityTerm {
	terms := make([]corev1.PodAffinityTerm, pick[int64](r, 1, 1, 1, 2))
	for i := range terms {
		terms[i] = corev1.PodAffinityTerm{TopologyKey: pick(r, corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone), LabelSelector: r.drawSelector(pod)}
		switch r.IntN(8) {
		case 0:
			terms[i].Namespaces = namespaces
		case 1:
			terms[i].NamespaceSelector = &metav1.LabelSelector{}
		case 2:
			terms[i].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "ops"}}
		}
	}
	return terms
}

func (r *Random) drawSelector(pod *corev1.Pod) *metav1.LabelSelector {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	switch r.IntN(16) {
	case 0:
		return &metav1.LabelSelector{}
	case 1:
		return expression("rev", metav1.LabelSelectorOpNotIn, "1")
	case 2, 3:
		return expression("app", metav1.LabelSelectorOpIn, pick(r, apps...), pick(r, apps...))
	case 4, 5, 6:
		return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(r, apps...)}}
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
}

// drawMount returns a source of claim names for one workload's pods, or nil.
func (r *Random) drawMount(namespace string) func() string {
	switch r.IntN(12) {
	case 0, 1:
		return func() string { return r.claim(namespace, corev1.ReadWriteOnce).Name }
	case 2:
		return func() string { return r.bind(r.claim(namespace, corev1.ReadWriteOnce)) }
	case 3:
		shared := r.bind(r.claim(namespace, corev1.PersistentVolumeAccessMode(pick(r, "ReadWriteMany", "ReadWriteOncePod"))))
		return func() string { return shared }
	}
	return nil
}

func (r *Random) claim(namespace string, mode corev1.PersistentVolumeAccessMode) *corev1.PersistentVolumeClaim {
	name := r.name("claim")
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new("disk"), AccessModes: []corev1.PersistentVolumeAccessMode{mode}},
	}
	r.Storage.PersistentVolumeClaims = append(r.Storage.PersistentVolumeClaims, claim)
	return claim
}

func (r *Random) bind(claim *corev1.PersistentVolumeClaim) string {
	claim.Spec.VolumeName = r.name("volume")
	claim.Annotations = map[string]string{storagehelpers.AnnBindCompleted: "yes"}
	r.Storage.PersistentVolumes = append(r.Storage.PersistentVolumes, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:       "disk",
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: claim.Spec.VolumeName}},
			NodeAffinity:           &corev1.VolumeNodeAffinity{Required: zoneSelector(pick(r, zones...))},
		},
	})
	return claim.Name
}

// Cluster draws some nodes with pods already on them, placed with no regard for
// the rules, as real clusters drift. Call it after drawing any other pods, so
// that it holds their claims too.
func (r *Random) Cluster(nodes int) simulator.Cluster {
	var machines []simulator.Machine
	var pods []*corev1.Pod
	for range nodes {
		machines = append(machines, r.Machine())
	}
	for range nodes / 2 {
		for _, pod := range r.Workload(3) {
			pod.Spec.NodeName, pod.Status.Phase = machines[r.IntN(nodes)].Node.Name, corev1.PodRunning
			if r.OneIn(12) {
				pod.DeletionTimestamp = new(metav1.Unix(1<<32, 0))
			}
			pods = append(pods, pod)
		}
	}
	cluster := r.Storage
	cluster.Pods = pods
	for _, m := range machines {
		cluster.Nodes, cluster.CSINodes = append(cluster.Nodes, m.Node), append(cluster.CSINodes, m.CSINode)
	}
	return cluster
}
