package shrink_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func TestWhichPodsSurge(t *testing.T) {
	template := func() fixture.PodBuilder { return fixture.Template("100m", "100Mi") }
	single := func(pod fixture.PodBuilder, changes ...func(*appsv1.Deployment)) fixture.Part {
		d := fixture.Deployment("app", 1, pod).PodsOn("n")
		for _, change := range changes {
			d = d.With(change)
		}
		return d
	}
	pair := func() fixture.Part { return fixture.Deployment("app", 2, template()).PodsOn("n", "refuge") }
	annotated := func(value string) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) {
			d.Annotations = map[string]string{"tandem.autoscaling/surge-before-eviction": value}
		}
	}
	recreate := func(d *appsv1.Deployment) {
		d.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	noSurge := func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt(0))}
	}
	volume := func(mode corev1.PersistentVolumeAccessMode) parts {
		claim := fixture.Claim("data", "disk").BoundIn("a")
		claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{mode}
		return parts{fixture.StorageClass("disk"), claim, single(template().Mount("data"))}
	}
	podQuota := func(hard string) fixture.Part {
		return fixture.Edit(func(s *cluster.State) {
			fixture.Insert(&s.ResourceQuotas, &corev1.ResourceQuota{
				ObjectMeta: fixture.Meta("ResourceQuota", "q"),
				Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(hard)}},
			})
		})
	}
	byHash := fixture.Edit(func(s *cluster.State) {
		fixture.Insert(&s.Services, &corev1.Service{ObjectMeta: fixture.Meta("Service", "s"), Spec: corev1.ServiceSpec{Selector: s.Pods[0].Labels}})
	})
	unsafe, budgeted := checks{plan.CheckSurge}, checks{plan.CheckPodDisruptionBudget}

	for name, c := range map[string]struct {
		off    bool
		parts  parts
		surges bool
		kept   checks
	}{
		"the only replica":                    {parts: parts{single(template())}, surges: true},
		"without the flag":                    {off: true, parts: parts{single(template())}},
		"without the flag, but annotated":     {off: true, parts: parts{single(template(), annotated("true"))}, surges: true},
		"annotated not to":                    {parts: parts{single(template(), annotated("false"), recreate)}},
		"annotated with a typo":               {off: true, parts: parts{single(template(), annotated("yes"))}, kept: unsafe},
		"one of two":                          {parts: parts{pair()}},
		"a StatefulSet":                       {parts: parts{fixture.StatefulSet("app", 1, template()).PodsOn("n")}},
		"a budget that needs the only pod":    {parts: parts{single(template()), budget("b", minAvailable("1"))}, surges: true},
		"the same without the flag":           {off: true, parts: parts{single(template()), budget("b", minAvailable("1"))}, kept: budgeted},
		"a budget that spares none of two":    {parts: parts{pair(), budget("b", maxUnavailable("0"))}, surges: true},
		"a budget that one more cannot meet":  {parts: parts{pair(), budget("b", minAvailable("3"))}, kept: budgeted},
		"Recreate":                            {parts: parts{single(template(), recreate)}, kept: unsafe},
		"maxSurge 0":                          {parts: parts{single(template(), noSurge)}, kept: unsafe},
		"a volume that attaches once":         {parts: volume(corev1.ReadWriteOnce), kept: unsafe},
		"a shared volume":                     {parts: volume(corev1.ReadWriteMany), surges: true},
		"a full quota":                        {parts: parts{single(template()), podQuota("1")}, kept: unsafe},
		"a quota with room":                   {parts: parts{single(template()), podQuota("2")}, surges: true},
		"a Service that selects by hash":      {parts: parts{single(template()), byHash}, kept: unsafe},
		"anti-affinity to itself in the zone": {parts: parts{single(template().Avoid(corev1.LabelTopologyZone, "app"))}, kept: unsafe},
		"anti-affinity to itself on the host": {parts: parts{single(template().Avoid(corev1.LabelHostname, "app"))}, surges: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.config.SurgeBeforeEviction = !c.off
			o := w.plan(append(parts{group(), member("n").Zone("a"), refuge().Zone("a")}, c.parts...)...)
			equal(t, "kept for", o.kept("n"), c.kept)
			if c.kept == nil {
				equal(t, "surge", o.ScaleDowns[0].Moves[0].Surge, c.surges)
				equal(t, "findings", len(o.Findings), 0)
			}
		})
	}
}
