package controller

import "time"

// smallestJump is beyond the drift of a wall clock between two loops.
const smallestJump = 5 * time.Second

// loopClock follows the wall clock from one reading of the cluster to the next. In
// between it counts elapsed time, so that all that a loop records agrees with its plan.
type loopClock struct {
	// wall is the last State's time, and read the same moment on the monotonic clock.
	wall, read time.Time
}

// set takes a new State's time, and returns how far the wall clock has jumped since the last.
func (c *loopClock) set(wall time.Time) time.Duration {
	var jump time.Duration
	if !c.read.IsZero() {
		jump = wall.Sub(c.now())
	}
	c.wall, c.read = wall, time.Now()
	if jump.Abs() < smallestJump {
		return 0
	}
	return jump
}

func (c *loopClock) now() time.Time { return c.wall.Add(time.Since(c.read)) }
