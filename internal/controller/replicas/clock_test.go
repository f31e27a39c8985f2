package replicas_test

import (
	"testing"
	"time"
)

func TestAClockJumpNeitherEndsNorStretchesStabilisation(t *testing.T) {
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		inRig(t, func(r *rig) {
			r.add("web", 10, 100)
			r.start(nil)
			r.load("web", 20)
			r.after(2*time.Minute, "web", 10)
			r.edit(func() { r.skew = jump })
			r.after(2*time.Minute, "web", 10)
			r.after(90*time.Second, "web", 2)
		})
	}
}
