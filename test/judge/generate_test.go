package judge

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/volume"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

const (
	poolLabel = "pool"
	taintKey  = "dedicated"
	driver    = "disk.example.com"
)

// scenario is a cluster, and pods that ask for room in it.
type scenario struct {
	groups []*declared.NodeGroup
	// nodes maps each present node to its group.
	nodes map[string]*declared.NodeGroup
	// objects are in the cluster before the plan is made, running pods among them.
	objects []runtime.Object
	pending []*corev1.Pod
}

type generator struct {
	*rand.Rand
	scenario
	apps        int
	withVolumes bool
}

func pick[V any](g *generator, values ...V) V { return values[g.IntN(len(values))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) zone() string { return pick(g, "a", "b", "c") }

func (g *generator) anyApp() *metav1.LabelSelector {
	return appSelector(fmt.Sprint("app-", g.IntN(g.apps)))
}

func appSelector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func generate(seed uint64) scenario {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), scenario: scenario{nodes: map[string]*declared.NodeGroup{}}}
	g.apps, g.withVolumes = 3+g.IntN(5), g.chance(50)
	if g.chance(50) {
		g.addDaemonSet()
	}
	if g.withVolumes {
		g.addStorageClasses()
	}
	for i := range 2 + g.IntN(3) {
		g.addGroup(fmt.Sprint("group-", i))
	}
	for i := range g.apps {
		g.addApp(fmt.Sprint("app-", i))
	}
	return g.scenario
}

func newGroup(name string, maxSize int, allocatable corev1.ResourceList) *declared.NodeGroup {
	return &declared.NodeGroup{
		TypeMeta:   metav1.TypeMeta{APIVersion: declared.APIVersion, Kind: declared.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: declared.Spec{
			MaxSize:      maxSize,
			NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: name}},
			Template:     &kubelet.Shape{Labels: map[string]string{poolLabel: name}, Allocatable: allocatable},
		},
	}
}

func (g *generator) addGroup(name string) {
	present := pick(g, 0, 0, 1, 2)
	group := newGroup(name, present+pick(g, 1, 3, 50, 50), kubelet.Resources(pick(g, "2", "4", "8"), pick(g, "4Gi", "8Gi", "32Gi")))
	group.Spec.HourlyPrice = new(0.1 + g.Float64())
	shape := group.Spec.Template
	shape.Labels[corev1.LabelTopologyZone], shape.Labels["disk"] = g.zone(), pick(g, "ssd", "hdd")
	shape.Allocatable[corev1.ResourcePods] = resource.MustParse(pick(g, "5", "110", "110"))
	if g.chance(30) {
		shape.Taints = []corev1.Taint{{Key: taintKey, Value: pick(g, "red", "blue"), Effect: pick(g, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)}}
	}
	if g.withVolumes {
		shape.AttachLimits = csi.Limits{driver: pick[int32](g, 1, 2, 4)}
	}
	g.groups = append(g.groups, group)
	for i := range present {
		node := fmt.Sprint(name, "-present-", i)
		g.nodes[node] = group
		g.addResidents(node)
	}
}

func (g *generator) addResidents(node string) {
	for i := range g.IntN(3) {
		pod := harness.Pod(fmt.Sprint(node, "-resident-", i), pick(g, "200m", "800m"), "1Gi")
		pod.Labels, pod.Spec.NodeName = g.anyApp().MatchLabels, node
		pod.Spec.Tolerations = []corev1.Toleration{{Key: taintKey, Operator: corev1.TolerationOpExists}}
		if g.chance(20) {
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: g.antiAffinity(g.anyApp())}
		}
		g.objects = append(g.objects, pod)
	}
}

func (g *generator) addDaemonSet() {
	pod := harness.Pod("agent", "200m", "256Mi")
	if g.chance(50) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if g.chance(30) {
		pod.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	}
	if g.chance(30) {
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 8000}}
	}
	g.objects = append(g.objects, &appsv1.DaemonSet{ObjectMeta: pod.ObjectMeta, Spec: appsv1.DaemonSetSpec{
		Selector: appSelector("agent"), Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}})
}

func (g *generator) addStorageClasses() {
	for _, name := range []string{"anywhere", "zonal"} {
		class := &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: driver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}
		if name == "zonal" {
			class.AllowedTopologies = []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{
				{Key: corev1.LabelTopologyZone, Values: []string{g.zone()}},
			}}}
		}
		g.objects = append(g.objects, class)
	}
}

func (g *generator) addApp(app string) {
	model := harness.Pod(app, pick(g, "100m", "300m", "700m", "1500m", "3", "5"), pick(g, "256Mi", "1Gi", "3Gi", "6Gi"))
	g.addNodeRules(&model.Spec)
	g.addPodRules(&model.Spec, appSelector(app))
	volumes := 0
	if g.withVolumes {
		volumes = pick(g, 0, 1, 1, 2)
	}
	for i := range 1 + g.IntN(7) {
		pod := model.DeepCopy()
		pod.Name = fmt.Sprint(app, "-", i)
		for range volumes {
			g.addVolume(pod)
		}
		g.pending = append(g.pending, pod)
	}
}

func (g *generator) addNodeRules(spec *corev1.PodSpec) {
	spec.Affinity = &corev1.Affinity{}
	if g.chance(40) {
		spec.Tolerations = []corev1.Toleration{{Key: taintKey, Value: pick(g, "red", "blue")}}
	}
	if g.chance(15) {
		spec.NodeSelector = map[string]string{"disk": pick(g, "ssd", "hdd")}
	}
	if g.chance(15) {
		zone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: pick(g, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn), Values: []string{g.zone()}}
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{zone}}},
		}}
	}
	if g.chance(20) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: pick[int32](g, 8000, 8001)}}
	}
	if g.chance(10) {
		spec.InitContainers = harness.Pod("init", "1200m", "128Mi").Spec.Containers
		spec.InitContainers[0].Name, spec.InitContainers[0].RestartPolicy = "init", pick(g, nil, new(corev1.ContainerRestartPolicyAlways))
	}
}

func (g *generator) addPodRules(spec *corev1.PodSpec, self *metav1.LabelSelector) {
	if g.chance(25) {
		spec.Affinity.PodAntiAffinity = g.antiAffinity(pick(g, self, self, g.anyApp()))
	}
	if g.chance(20) {
		spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{LabelSelector: pick(g, self, g.anyApp()), TopologyKey: pick(g, corev1.LabelHostname, corev1.LabelTopologyZone)},
		}}
	}
	if g.chance(35) {
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			LabelSelector: self, MaxSkew: pick[int32](g, 1, 1, 2), WhenUnsatisfiable: corev1.DoNotSchedule,
			TopologyKey:      pick(g, corev1.LabelTopologyZone, corev1.LabelTopologyZone, corev1.LabelHostname),
			MinDomains:       pick(g, nil, nil, new(int32(2))),
			NodeTaintsPolicy: pick(g, nil, new(corev1.NodeInclusionPolicyHonor)),
		}}
	}
}

func (g *generator) antiAffinity(selector *metav1.LabelSelector) *corev1.PodAntiAffinity {
	return &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{LabelSelector: selector, TopologyKey: pick(g, corev1.LabelHostname, corev1.LabelHostname, corev1.LabelTopologyZone)},
	}}
}

// addVolume gives the pod a claim that is unbound, or bound to a volume in one zone.
func (g *generator) addVolume(pod *corev1.Pod) {
	name := fmt.Sprint(pod.Name, "-data-", len(pod.Spec.Volumes))
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: pod.Namespace},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(pick(g, "anywhere", "anywhere", "zonal")),
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}
	if g.chance(30) {
		claim.Spec.VolumeName, claim.Annotations = name, map[string]string{volume.AnnBindCompleted: "yes"}
		g.objects = append(g.objects, kubelet.Volume(name, claim, driver, g.zone()))
	}
	g.objects = append(g.objects, claim)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
	}})
}
