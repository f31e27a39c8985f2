package csi_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/csi"
)

func TestMergeAddsMissingDriversAndKeepsTheLowerLimit(t *testing.T) {
	limited := func(name string, limit int32) csi.NodeDriver { return csi.NodeDriver{Name: name, Limit: &limit} }
	registered := []csi.NodeDriver{limited("optimistic", 26), limited("low", 5), {Name: "unlimited"}}
	expected := []csi.NodeDriver{limited("optimistic", 19), limited("low", 19), limited("unlimited", 19), limited("late", 19)}

	got := csi.DriversOf(csi.NewNode("n", csi.Merge(registered, expected)))

	want := []csi.NodeDriver{limited("optimistic", 19), limited("low", 5), {Name: "unlimited"}, limited("late", 19)}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("drivers (-want +got):\n%s", diff)
	}
	if *registered[0].Limit != 26 {
		t.Error("Merge modified its input")
	}
}
