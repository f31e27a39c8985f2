package cloudprovider

import "errors"

// ErrNotImplemented says that a provider lacks an optional ability.
var ErrNotImplemented = errors.New("not implemented by this cloud provider")

// ErrOutcomeUnknown marks a failed change that the cloud may have carried out, or may yet.
var ErrOutcomeUnknown = errors.New("it may yet take effect")

// LaunchError is the cloud's refusal to make a machine. IncreaseSize may wrap
// one, and an Instance may carry one.
type LaunchError struct {
	Code string `json:"code"`
	// Message is the cloud's own text.
	Message string `json:"message,omitempty"`
	// OutOfResources marks a stock-out or an exhausted quota.
	OutOfResources bool `json:"outOfResources,omitempty"`
}

// Error gives the code and the cloud's message.
func (e *LaunchError) Error() string {
	if e.Message == "" {
		return e.Code
	}
	return e.Code + ": " + e.Message
}
