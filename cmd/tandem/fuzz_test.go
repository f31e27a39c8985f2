package main

import (
	"math"
	"testing"
)

func FuzzAmounts(f *testing.F) {
	for _, seed := range []string{"500/month", "$0.7/h", "5%", "0", "3x", "1.5X", "nanx", "inf/day"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if limit, err := parseCostLimit(text); err == nil {
			if math.IsNaN(limit.most) || limit.check("", 1, 1, true) != nil || limit.check("", 1, math.Inf(1), true) == nil {
				t.Errorf("%q gives the limit %+v", text, limit)
			}
		}
		if factor, err := parseLoadFactor(text); err == nil && (math.IsNaN(factor) || factor <= 0 || factor > 1000) {
			t.Errorf("%q gives the factor %v", text, factor)
		}
	})
}
