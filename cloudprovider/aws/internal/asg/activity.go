package asg

import (
	"regexp"
	"strings"
	"time"

	"github.com/tandem/tandem/cloudprovider"
)

// Activity is one of a group's scaling activities.
type Activity struct {
	Start time.Time
	// Failed covers cancelled activities too.
	Failed      bool
	Description string
	Message     string
}

var instanceInText = regexp.MustCompile(`\bi-[0-9a-f]+\b`)

// IsLaunch reports whether the activity adds an instance to the group's service.
func (a Activity) IsLaunch() bool {
	return strings.HasPrefix(a.Description, "Launching") && !strings.Contains(a.Description, "into warm pool")
}

// InstanceID is the instance that the activity is about, or "" if it has none yet.
func (a Activity) InstanceID() string {
	return instanceInText.FindString(a.Description)
}

// LastFailure returns the newest launch that began after since, if it failed. A
// failure that a later attempt follows does not count: AWS is still trying.
func LastFailure(activities []Activity, since time.Time) (Activity, bool) {
	var last Activity
	for _, a := range activities {
		if a.IsLaunch() && a.Start.After(since) && (a.Start.After(last.Start) || a.Start.Equal(last.Start) && a.Failed) {
			last = a
		}
	}
	return last, last.Failed
}

// LaunchError gives a failed activity's message, with the code that its wording
// stands for. Activities carry no code of their own.
func (a Activity) LaunchError() *cloudprovider.LaunchError {
	shortages := []struct{ code, wording string }{
		{"InsufficientInstanceCapacity", "do not have sufficient"},
		{"InsufficientInstanceCapacity", "no spot capacity"},
		{"UnfulfillableCapacity", "unable to fulfill capacity"},
		{"VcpuLimitExceeded", "vcpu limit"},
		{"InstanceLimitExceeded", "instance limit"},
		{"MaxSpotInstanceCountExceeded", "max spot instance count"},
		{"SpotMaxPriceTooLow", "lower than the minimum required spot"},
		{"InsufficientFreeAddressesInSubnet", "not enough free addresses"},
	}
	text := strings.ToLower(a.Message)
	for _, s := range shortages {
		if strings.Contains(text, s.wording) || strings.Contains(a.Message, s.code) {
			return &cloudprovider.LaunchError{Code: s.code, Message: a.Message, OutOfResources: true}
		}
	}
	return &cloudprovider.LaunchError{Code: "LaunchFailed", Message: a.Message}
}
