package csi_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func TestClaimsOfFuturePods(t *testing.T) {
	templates := fixture.StatefulSet("db", 1, fixture.Template("1", "")).Volume("data", "").Spec.VolumeClaimTemplates
	claim := func(name string, change func(*corev1.PersistentVolumeClaim)) fixture.Part {
		built := fixture.Claim(name, "")
		change(built.PersistentVolumeClaim)
		return built
	}
	newer := fixture.StorageClass("newer").Default()
	newer.CreationTimestamp = fixture.Ago(time.Minute)
	for name, tc := range map[string]struct {
		pod      fixture.PodBuilder
		existing fixture.Part
		want     map[string]string
	}{
		"ephemeral volumes": {
			pod:  fixture.Pod("p").Ephemeral("a", "fast").Ephemeral("b", ""),
			want: map[string]string{"p-a": "fast", "p-b": "standard"},
		},
		"an earlier pod's ephemeral claim is replaced": {
			fixture.Pod("p").Ephemeral("a", "fast"), fixture.Claim("p-a", "old").BoundIn("z"), map[string]string{"p-a": "fast"},
		},
		"its own ephemeral claim stands": {
			pod: fixture.Pod("p").Ephemeral("a", "fast"),
			existing: claim("p-a", func(c *corev1.PersistentVolumeClaim) {
				c.Spec.StorageClassName = new("fast")
				c.OwnerReferences = []metav1.OwnerReference{{UID: fixture.Pod("p").UID, Controller: new(true)}}
			}),
		},
		"a StatefulSet's new claim":       {pod: fixture.Pod("db-0").Mount("data-db-0"), want: map[string]string{"data-db-0": "standard"}},
		"a StatefulSet's surviving claim": {pod: fixture.Pod("db-0").Mount("data-db-0"), existing: fixture.Claim("data-db-0", "").BoundIn("z")},
		"a StatefulSet's claim on its way out": {
			fixture.Pod("db-0").Mount("data-db-0"),
			claim("data-db-0", func(c *corev1.PersistentVolumeClaim) { c.DeletionTimestamp = new(fixture.Ago(0)) }),
			map[string]string{"data-db-0": "standard"},
		},
		"a claim that nothing will create": {pod: fixture.Pod("p").Mount("absent")},
		"a claim with no class":            {fixture.Pod("p").Mount("c"), fixture.Claim("c", ""), map[string]string{"c": "standard"}},
		"a claim that declines a class": {
			pod: fixture.Pod("p").Mount("c"), existing: claim("c", func(c *corev1.PersistentVolumeClaim) { c.Spec.StorageClassName = new("") }),
		},
		"the newest default class wins": {fixture.Pod("p").Ephemeral("a", ""), newer, map[string]string{"p-a": "newer"}},
	} {
		t.Run(name, func(t *testing.T) {
			parts := []fixture.Part{fixture.StorageClass("standard").Default(), fixture.StorageClass("fast")}
			if tc.existing != nil {
				parts = append(parts, tc.existing)
			}
			state := fixture.State(parts...)
			var got map[string]string
			for _, claim := range csi.NewClaims(state.PersistentVolumeClaims, state.StorageClasses).For(tc.pod.Obj(), templates) {
				if got == nil {
					got = map[string]string{}
				}
				got[claim.Name] = ptr.Deref(claim.Spec.StorageClassName, "none")
				if tc.pod.Spec.Volumes[0].Ephemeral != nil && ephemeral.VolumeIsForPod(tc.pod.Pod, claim) != nil {
					t.Errorf("the scheduler would not accept %s as the pod's own", claim.Name)
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("claims and their classes (-want +got):\n%s", diff)
			}
		})
	}
}

func TestClaimTemplatesOverrideVolumesOfTheSameName(t *testing.T) {
	set := fixture.StatefulSet("db", 1, fixture.Template("1", "").Mount("data").Mount("shared")).Volume("data", "")
	var got []string
	for _, volume := range csi.StatefulVolumes("db-3", set.Spec.Template.Spec.Volumes, set.Spec.VolumeClaimTemplates) {
		got = append(got, volume.PersistentVolumeClaim.ClaimName)
	}
	if diff := cmp.Diff([]string{"data-db-3", "shared"}, got); diff != "" {
		t.Error(diff)
	}
}
