package demand

import (
	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

// Workloads builds the future pods of a State's controllers. It fills its
// caches as it goes, so it is not safe for concurrent use.
type Workloads struct {
	*cluster.Index
	state  *cluster.State
	config Config
	sizing hpa.Sizing

	admission  *admission
	volumes    *csi.Claims
	vpas       map[vpaTarget]*vpav1.VerticalPodAutoscaler
	sizers     map[*vpav1.VerticalPodAutoscaler]*hpa.Sizer
	prototypes map[*cluster.Workload]*prototype
	claimants  map[*cluster.Workload][]*corev1.Pod
	rolling    map[*cluster.Workload]bool
	growing    map[*cluster.Workload][]*corev1.Pod
	// Watch fills these two.
	shortfalls     map[*cluster.Workload]Shortfall
	resizesStalled map[*cluster.Workload]bool
	// remembered is set by Watch.
	remembered Expectations
}

type vpaTarget struct{ namespace, kind, name string }

// NewWorkloads makes the state's Index. It keeps the state, and never modifies it.
func NewWorkloads(state *cluster.State, config Config) *Workloads {
	w := &Workloads{
		Index: cluster.NewIndex(state), state: state, config: config, admission: newAdmission(state), vpas: vpasByTarget(state),
		claimants: map[*cluster.Workload][]*corev1.Pod{}, rolling: map[*cluster.Workload]bool{},
		shortfalls: map[*cluster.Workload]Shortfall{}, resizesStalled: map[*cluster.Workload]bool{},
	}
	return w.At(hpa.SizeAtTarget)
}

// At returns the same workloads with their pods sized at another of the VPA's values.
func (w *Workloads) At(sizing hpa.Sizing) *Workloads {
	sized := *w
	sized.sizing = sizing
	sized.prototypes = map[*cluster.Workload]*prototype{}
	sized.sizers = map[*vpav1.VerticalPodAutoscaler]*hpa.Sizer{}
	sized.growing = map[*cluster.Workload][]*corev1.Pod{}
	return &sized
}

func vpasByTarget(state *cluster.State) map[vpaTarget]*vpav1.VerticalPodAutoscaler {
	vpas := map[vpaTarget]*vpav1.VerticalPodAutoscaler{}
	for _, vpa := range state.VerticalPodAutoscalers {
		// Admission passes over an autoscaler that only recommends.
		if vpa.Spec.TargetRef == nil || vpautil.GetUpdateMode(vpa) == vpav1.UpdateModeOff && !vpautil.HasStartupBoost(vpa) {
			continue
		}
		target := vpaTarget{vpa.Namespace, vpa.Spec.TargetRef.Kind, vpa.Spec.TargetRef.Name}
		if vpas[target] == nil || vpautil.Stronger(vpa, vpas[target]) {
			vpas[target] = vpa
		}
	}
	return vpas
}

// sizerOf finds the VPA of a workload's top controller, which may be an operator's resource.
func (w *Workloads) sizerOf(wl *cluster.Workload) (*hpa.Sizer, bool) {
	if wl == nil || len(w.vpas) == 0 {
		return nil, false
	}
	top := wl.Top()
	vpa := w.vpas[vpaTarget{top.Namespace, top.Kind, top.Name}]
	if operator := top.Controller; vpa == nil && operator != nil {
		vpa = w.vpas[vpaTarget{operator.Namespace, operator.Kind, operator.Name}]
	}
	if vpa == nil {
		return nil, false
	}
	sizer, known := w.sizers[vpa]
	if !known {
		sizer = hpa.NewSizer(vpa, cluster.InNamespace(w.state.LimitRanges, vpa.Namespace), w.sizing)
		w.sizers[vpa] = sizer
	}
	return sizer, true
}

// doomed workloads will create no more pods.
func (w *Workloads) doomed(wl *cluster.Workload) bool {
	return wl.Deleting() || w.state.Terminating(wl.Namespace)
}
