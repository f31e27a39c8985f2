package drain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Band holds the pods from its priority up to the next band's. The lowest band
// also holds the pods below it.
type Band struct {
	Priority     int32
	GraceSeconds int
}

// ParseBands reads PRIORITY:SECONDS pairs separated by commas, and sorts them by priority.
func ParseBands(text string) ([]Band, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var bands []Band
	for pair := range strings.SplitSeq(text, ",") {
		band, err := parseBand(pair)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(bands, func(b Band) bool { return b.Priority == band.Priority }) {
			return nil, fmt.Errorf("priority %d is given twice", band.Priority)
		}
		bands = append(bands, band)
	}
	slices.SortFunc(bands, func(a, b Band) int { return cmp.Compare(a.Priority, b.Priority) })
	return bands, nil
}

func parseBand(pair string) (Band, error) {
	left, right, found := strings.Cut(pair, ":")
	if !found {
		return Band{}, fmt.Errorf("%q is not PRIORITY:SECONDS", pair)
	}
	priority, err := strconv.ParseInt(strings.TrimSpace(left), 10, 32)
	if err != nil {
		return Band{}, fmt.Errorf("%q: the priority is not a 32-bit integer", pair)
	}
	seconds, err := strconv.ParseInt(strings.TrimSpace(right), 10, 32)
	if err != nil || seconds < 0 {
		return Band{}, fmt.Errorf("%q: the seconds are not a whole number of zero or more", pair)
	}
	return Band{Priority: int32(priority), GraceSeconds: int(seconds)}, nil
}
