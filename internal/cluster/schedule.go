package cluster

import (
	"fmt"
	"time"
	_ "time/tzdata" // The image has no time zone files.

	"github.com/robfig/cron/v3"
	"k8s.io/kubernetes/pkg/util/parsers"
)

// ParseSchedule reads a cron schedule as a CronJob's is read. With no time zone, in the text or beside it, it is in UTC.
func ParseSchedule(text, timezone string) (cron.Schedule, error) {
	location, err := time.LoadLocation(timezone)
	if err != nil || location == time.Local {
		return nil, fmt.Errorf("%q is not a time zone such as Europe/Berlin", timezone)
	}
	schedule, err := parsers.ParseCronScheduleWithPanicRecovery(text)
	if err != nil {
		return nil, fmt.Errorf("cron %q: %w", text, err)
	}
	spec, fixed := schedule.(*cron.SpecSchedule)
	if !fixed {
		return nil, fmt.Errorf("cron %q names no time of day", text)
	}
	if timezone != "" || spec.Location == time.Local {
		spec.Location = location
	}
	return spec, nil
}
