package nodegroups

import (
	"errors"
	"strings"
	"time"

	"github.com/tandem/tandem/cloudprovider"
)

// maxMessageBytes bounds the cloud's text in Memory.
const maxMessageBytes = 1024

// failures is a group's record of failed launches. Success does not clear it.
type failures struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
	// Backoff is the latest, and may have ended.
	Backoff Backoff `json:"backoff,omitzero"`
}

func causeOf(err error) Backoff {
	var launch *cloudprovider.LaunchError
	switch {
	case errors.As(err, &launch) && launch != nil:
		return Backoff{Code: launch.Code, Message: launch.Message, OutOfResources: launch.OutOfResources}
	case err != nil:
		return Backoff{Code: CodeCloudError, Message: err.Error()}
	}
	return Backoff{Code: CodeCloudError}
}

// noted counts a failure without closing the group.
func (f failures) noted(at time.Time) failures {
	f.Count++
	f.Last = at
	return f
}

// backOff closes the group. Failures during a backoff belong to the order that
// caused it, so they do not lengthen it.
func (f failures) backOff(cause Backoff, at time.Time, config Config) failures {
	if f = f.resumed(at, config); at.Before(f.Backoff.Until) {
		return f
	}
	wait := config.InitialBackoff
	for doublings := f.Count; doublings > 0 && wait > 0 && wait < config.MaxBackoff; doublings-- {
		wait *= 2
	}
	cause.Until = at.Add(min(wait, config.MaxBackoff))
	if len(cause.Message) > maxMessageBytes {
		cause.Message = strings.ToValidUTF8(cause.Message[:maxMessageBytes], "") + "..."
	}
	f.Backoff = cause
	return f.noted(at)
}

func (f failures) resumed(now time.Time, config Config) failures {
	if ahead := f.Last.Sub(now); ahead > 0 {
		f.Last = now
		if !f.Backoff.Until.IsZero() {
			f.Backoff.Until = f.Backoff.Until.Add(-ahead)
		}
	}
	if now.Sub(f.Last) >= config.BackoffReset && !now.Before(f.Backoff.Until) {
		return failures{}
	}
	return f
}

func (f failures) backoffAt(now time.Time) *Backoff {
	if !now.Before(f.Backoff.Until) {
		return nil
	}
	return &f.Backoff
}
