package demand

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

const (
	kindDeployment            = "Deployment"
	kindReplicaSet            = "ReplicaSet"
	kindStatefulSet           = "StatefulSet"
	kindDaemonSet             = "DaemonSet"
	kindJob                   = "Job"
	kindReplicationController = "ReplicationController"
	kindNode                  = "Node"
)

// ref names a controller.
type ref struct{ namespace, kind, name string }

func (r ref) owner() string  { return r.kind + "/" + r.name }
func (r ref) object() string { return r.namespace + "/" + r.name }

// workload is a controller of pods. One that is only named by an owner
// reference, as a custom resource or an unreadable Deployment is, has no object,
// meta or template.
type workload struct {
	ref
	api      runtime.Object
	meta     *metav1.ObjectMeta
	template *corev1.PodTemplateSpec
	selector *metav1.LabelSelector

	// The tree is at most two deep, as with a Deployment and its ReplicaSets.
	parent   *workload
	children []*workload
	// pods are those it controls directly, finished ones included.
	pods []*corev1.Pod
	vpa  *vpav1.VerticalPodAutoscaler
	// claimants caches withDeviceClaims.
	claimants []*corev1.Pod
	// operates is the first Deployment or StatefulSet that an operator's resource controls.
	operates *workload
	// stalled is set by Watch.
	stalled bool
}

func (wl *workload) top() *workload {
	if wl.parent != nil {
		return wl.parent
	}
	return wl
}

// allPods yields the workload's own pods and its children's.
func (wl *workload) allPods(yield func(*corev1.Pod) bool) {
	for _, pod := range wl.pods {
		if !yield(pod) {
			return
		}
	}
	for _, child := range wl.children {
		for _, pod := range child.pods {
			if !yield(pod) {
				return
			}
		}
	}
}

func (wl *workload) activePods() int {
	count := 0
	for pod := range wl.allPods {
		if active(pod) {
			count++
		}
	}
	return count
}

// Workloads indexes a State's controllers, and builds their future pods. It
// fills its caches as it goes, so it is not safe for concurrent use.
type Workloads struct {
	state  *cluster.State
	config Config
	sizing hpa.Sizing

	// all is in the order of State's lists.
	all     []*workload
	byRef   map[ref]*workload
	adopted map[*corev1.Pod]*workload

	labels     *labelIndex
	admission  *admission
	volumes    *csi.Claims
	prototypes map[*workload]*prototype
	sizers     map[*vpav1.VerticalPodAutoscaler]*hpa.Sizer
	rolling    map[*workload]bool
}

// NewWorkloads indexes the state, which it keeps and never modifies.
func NewWorkloads(state *cluster.State, config Config) *Workloads {
	w := &Workloads{
		state: state, config: config,
		byRef: map[ref]*workload{}, adopted: map[*corev1.Pod]*workload{}, rolling: map[*workload]bool{},
		labels: newLabelIndex(state.Pods), admission: newAdmission(state),
	}
	w.addControllers()
	w.linkOwners()
	w.adoptReplicaSets()
	w.adoptPods()
	w.attachVPAs()
	return w.At(hpa.SizeAtTarget)
}

// At returns the same workloads with their pods sized at another of the VPA's values.
func (w *Workloads) At(sizing hpa.Sizing) *Workloads {
	sized := *w
	sized.sizing = sizing
	sized.prototypes = map[*workload]*prototype{}
	sized.sizers = map[*vpav1.VerticalPodAutoscaler]*hpa.Sizer{}
	return &sized
}

// Owner is the pod's top controller as KIND/NAME, and empty for a bare pod.
func (w *Workloads) Owner(pod *corev1.Pod) string {
	if wl := w.controllerOf(pod); wl != nil {
		return wl.top().owner()
	}
	return ""
}

func (w *Workloads) controllerOf(pod *corev1.Pod) *workload {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return w.byRef[ref{pod.Namespace, owner.Kind, owner.Name}]
	}
	return w.adopted[pod]
}

// named returns the workload, adding one without an object if it is unknown.
func (w *Workloads) named(key ref) *workload {
	wl := w.byRef[key]
	if wl == nil {
		wl = &workload{ref: key}
		w.byRef[key] = wl
		w.all = append(w.all, wl)
	}
	return wl
}

func (w *Workloads) addControllers() {
	add := func(kind string, object runtime.Object, meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec, selector *metav1.LabelSelector) {
		wl := w.named(ref{meta.Namespace, kind, meta.Name})
		wl.api, wl.meta, wl.template, wl.selector = object, meta, template, selector
		if selector == nil && template != nil {
			wl.selector = &metav1.LabelSelector{MatchLabels: template.Labels}
		}
	}
	for _, o := range w.state.Deployments {
		add(kindDeployment, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector)
	}
	for _, o := range w.state.ReplicaSets {
		add(kindReplicaSet, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector)
	}
	for _, o := range w.state.StatefulSets {
		add(kindStatefulSet, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector)
	}
	for _, o := range w.state.DaemonSets {
		add(kindDaemonSet, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector)
	}
	for _, o := range w.state.Jobs {
		add(kindJob, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector)
	}
	for _, o := range w.state.ReplicationControllers {
		add(kindReplicationController, o, &o.ObjectMeta, o.Spec.Template, &metav1.LabelSelector{MatchLabels: o.Spec.Selector})
	}
}

func (w *Workloads) linkOwners() {
	for _, wl := range w.all {
		if owner := metav1.GetControllerOfNoCopy(wl.meta); owner != nil {
			parent := w.named(ref{wl.namespace, owner.Kind, owner.Name})
			link(parent, wl)
			if parent.operates == nil && (wl.kind == kindDeployment || wl.kind == kindStatefulSet) {
				parent.operates = wl
			}
		}
	}
	for _, pod := range w.state.Pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		wl := w.named(ref{pod.Namespace, owner.Kind, owner.Name})
		wl.pods = append(wl.pods, pod)
		// A dump may leave out ReplicaSets, whose names tell their Deployment's.
		if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; wl.api == nil && wl.kind == kindReplicaSet && hash != "" {
			if name, found := strings.CutSuffix(wl.name, "-"+hash); found {
				link(w.named(ref{wl.namespace, kindDeployment, name}), wl)
			}
		}
	}
}

// link ignores what would make a cycle or a third level. The controller of a
// Deployment, StatefulSet or DaemonSet is an operator, which autoscalers do not
// see through, so those stay at the top.
func link(parent, child *workload) {
	nests := child.kind == kindReplicaSet || child.kind == kindJob || child.kind == kindReplicationController
	if nests && parent != child && parent.parent == nil && child.parent == nil && len(child.children) == 0 {
		child.parent = parent
		parent.children = append(parent.children, child)
	}
}

// adoptReplicaSets gives a ReplicaSet that names no owner to the Deployment that selects it.
func (w *Workloads) adoptReplicaSets() {
	orphans := map[string][]*workload{}
	for _, wl := range w.all {
		if wl.kind == kindReplicaSet && wl.parent == nil {
			orphans[wl.namespace] = append(orphans[wl.namespace], wl)
		}
	}
	for _, deployment := range w.state.Deployments {
		wl := w.byRef[ref{deployment.Namespace, kindDeployment, deployment.Name}]
		if len(wl.children) > 0 || len(orphans[wl.namespace]) == 0 {
			continue
		}
		selector := wl.podSelector()
		for _, orphan := range orphans[wl.namespace] {
			if selector.Matches(orphan.podLabels()) {
				link(wl, orphan)
			}
		}
	}
}

func (wl *workload) podLabels() labels.Set {
	if wl.template != nil {
		return wl.template.Labels
	}
	if len(wl.pods) > 0 {
		return wl.pods[0].Labels
	}
	return nil
}

// adoptPods serves hand-written input: a controller that no pod names takes the
// ownerless pods that it selects. Once any pod names it, a bare pod is just that.
func (w *Workloads) adoptPods() {
	for _, wl := range w.all {
		if wl.api == nil || len(wl.pods) > 0 || len(wl.children) > 0 || wl.parent != nil && !handWritten(wl.meta) {
			continue
		}
		for _, pod := range w.labels.selected(wl.namespace, wl.podSelector()) {
			if w.controllerOf(pod) == nil {
				w.adopted[pod] = wl
				wl.pods = append(wl.pods, pod)
			}
		}
	}
}

// podSelector selects nothing if the workload's selector is empty or invalid.
func (wl *workload) podSelector() labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(wl.selector)
	if err != nil || selector.Empty() {
		return labels.Nothing()
	}
	return selector
}

func (w *Workloads) attachVPAs() {
	for _, vpa := range w.state.VerticalPodAutoscalers {
		// Admission passes over an autoscaler that only recommends.
		if vpa.Spec.TargetRef == nil || vpautil.GetUpdateMode(vpa) == vpav1.UpdateModeOff && !vpautil.HasStartupBoost(vpa) {
			continue
		}
		wl := w.named(ref{vpa.Namespace, vpa.Spec.TargetRef.Kind, vpa.Spec.TargetRef.Name})
		if wl.vpa == nil || vpautil.Stronger(vpa, wl.vpa) {
			wl.vpa = vpa
		}
	}
}

// sizerOf finds the VPA of a workload's top controller, which may be an operator's resource.
func (w *Workloads) sizerOf(wl *workload) (*hpa.Sizer, bool) {
	if wl == nil {
		return nil, false
	}
	top := wl.top()
	vpa := top.vpa
	if vpa == nil && top.meta != nil {
		if owner := metav1.GetControllerOfNoCopy(top.meta); owner != nil {
			vpa = w.byRef[ref{top.namespace, owner.Kind, owner.Name}].vpa
		}
	}
	if vpa == nil {
		return nil, false
	}
	sizer, known := w.sizers[vpa]
	if !known {
		sizer = hpa.NewSizer(vpa, w.admission.limitRanges[vpa.Namespace], w.sizing)
		w.sizers[vpa] = sizer
	}
	return sizer, true
}

// handWritten objects have never been through an API server.
func handWritten(meta *metav1.ObjectMeta) bool { return meta.CreationTimestamp.IsZero() }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// active pods count towards their controller's replicas.
func active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !finished(pod) }
