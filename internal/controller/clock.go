package controller

import "time"

// smallestJump is beyond the drift of a wall clock between two loops.
const smallestJump = 5 * time.Second

// loopClock follows the wall clock from one reading of the cluster to the next. In
// between it counts elapsed time, so that all that a loop records agrees with its plan.
type loopClock struct {
	// wall is the last State's time, and read the same moment on the monotonic clock.
	wall, read time.Time
	monotonic  func() time.Time
}

// set takes a new State's time, and returns how far the wall clock has jumped since the last.
func (c *loopClock) set(wall time.Time) time.Duration {
	var jump time.Duration
	if !c.read.IsZero() {
		jump = wall.Sub(c.now())
	}
	c.wall, c.read = wall, c.monotonic()
	if jump.Abs() < smallestJump {
		return 0
	}
	return jump
}

func (c *loopClock) now() time.Time { return c.at(c.monotonic()) }

// at converts a reading of the monotonic clock.
func (c *loopClock) at(moment time.Time) time.Time { return c.wall.Add(moment.Sub(c.read)) }

// stopwatch measures for how long something has been so without a break.
type stopwatch struct{ since time.Time }

func (s *stopwatch) observe(so bool, now time.Time) time.Duration {
	if !so {
		s.since = time.Time{}
		return 0
	}
	if s.since.IsZero() {
		s.since = now
	}
	return now.Sub(s.since)
}
