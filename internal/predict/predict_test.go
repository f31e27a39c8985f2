package predict

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const boot = 3 * time.Minute

var (
	// monday is the first of the days that the tests record.
	monday = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)
	config = Config{Mode: On, Quantile: 0.5}
	twenty = Autoscaler{Current: 20, Max: 200, Tolerance: 0.1}
)

func day(n int, clock string) time.Time {
	at, err := time.Parse("15:04", clock)
	if err != nil {
		panic(err)
	}
	return monday.AddDate(0, 0, n).Add(time.Duration(at.Hour())*time.Hour + time.Duration(at.Minute())*time.Minute)
}

// recorded has each minute's load from monday up to a time. NaN leaves a gap.
func recorded(until time.Time, load func(time.Time) float64) *Series {
	var s *Series
	for at := monday; !at.After(until); at = at.Add(time.Minute) {
		if l := load(at); !math.IsNaN(l) {
			s = s.Record(at, &Load{Replicas: l, Metric: "cpu", Unit: 1}, int32(l), boot)
		}
	}
	return s
}

// rush is 20, but 60 from nine to ten on the days that it applies to.
func rush(applies func(time.Time) bool) func(time.Time) float64 {
	return func(at time.Time) float64 {
		if at.Hour() == 9 && applies(at) {
			return 60
		}
		return 20
	}
}

func always(time.Time) bool { return true }

func TestARiseIsExpectedOnlyWhereItIsAPattern(t *testing.T) {
	weekdays := func(at time.Time) bool { return at.Weekday() != time.Saturday && at.Weekday() != time.Sunday }
	on := func(days ...int) func(time.Time) bool {
		return func(at time.Time) bool { return slices.Contains(days, int(at.Sub(monday).Hours()/24)) }
	}
	for name, c := range map[string]struct {
		load     func(time.Time) float64
		at       time.Time
		quantile float64
		want     int32
	}{
		"every day":                      {rush(always), day(3, "08:58"), 0.5, 60},
		"every day, but not for an hour": {rush(always), day(3, "07:58"), 0.5, 20},
		"seen only once":                 {rush(always), day(1, "08:58"), 0.9, 20},
		"one freak day, however careful": {rush(on(6)), day(7, "08:58"), 0.99, 20},
		"one freak day a week ago":       {rush(on(5)), day(12, "08:58"), 0.9, 20},
		"working days, on a Monday":      {rush(weekdays), day(7, "08:58"), 0.5, 60},
		"working days, on a Saturday":    {rush(weekdays), day(12, "08:58"), 0.5, 20},
		"Mondays, on a Monday":           {rush(on(0, 7)), day(14, "08:58"), 0.7, 60},
		"Mondays, on a Tuesday":          {rush(on(0, 7)), day(8, "08:58"), 0.7, 20},
		"every day but for a long gap": {func(at time.Time) float64 {
			if on(3, 4, 5)(at) {
				return math.NaN()
			}
			return rush(always)(at)
		}, day(7, "08:58"), 0.5, 60},
	} {
		e := ScenariosAt(c.at, Config{Quantile: c.quantile}).Estimate(recorded(c.at, c.load), twenty, boot)
		if math.Abs(float64(e.Replicas-c.want)) > 1 {
			t.Errorf("%s: got %d replicas, want %d", name, e.Replicas, c.want)
		}
	}
}

func TestATrendIsFollowedWithNoEarlierDay(t *testing.T) {
	now := day(0, "00:40")
	s := recorded(now, func(at time.Time) float64 { return 2 * at.Sub(monday).Minutes() })
	if e := ScenariosAt(now, config).Estimate(s, Autoscaler{Current: 76, Max: 200, Tolerance: 0.1}, boot); math.Abs(e.Peak-86) > 1 || e.Replicas < 86 || e.Days != 0 {
		t.Errorf("got %+v, want a peak of 86", e)
	}
	if e := ScenariosAt(now, config).Estimate(s, Autoscaler{Current: 76, Max: 80, Tolerance: 0.1}, boot); e.Replicas != 80 {
		t.Errorf("got %d replicas, with a maximum of 80", e.Replicas)
	}
}

func TestTheLoadFollowsItsZonesClocks(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	// The clocks went forward on the day before, so nine o'clock comes an hour earlier.
	now := day(7, "12:58")
	s := recorded(now, func(at time.Time) float64 { return rush(always)(at.In(newYork)) })
	for location, rises := range map[*time.Location]bool{newYork: true, time.UTC: false} {
		if e := ScenariosAt(now, Config{Quantile: 0.5, Location: location}).Estimate(s, twenty, boot); (e.Replicas > 50) != rises {
			t.Errorf("%s: got %d replicas", location, e.Replicas)
		}
	}
}

func TestLargerPodsNeedFewerReplicasForTheSamePast(t *testing.T) {
	now := day(3, "08:58")
	s := recorded(now, rush(always)).Record(now, &Load{Replicas: 10, Metric: "cpu", Unit: 2}, 10, boot)
	if e := ScenariosAt(now, config).Estimate(s, Autoscaler{Current: 10, Max: 200, Tolerance: 0.1}, boot); math.Abs(e.Peak-30) > 0.5 {
		t.Errorf("got %+v, want a peak of 30", e)
	}
}

func TestSaturationHidesNoLoad(t *testing.T) {
	now := day(3, "09:05")
	capped := func(at time.Time) float64 {
		if at.After(day(3, "00:00")) {
			return min(rush(always)(at), 30)
		}
		return rush(always)(at)
	}
	for saturated, want := range map[bool]float64{false: 30, true: 60} {
		s := recorded(now, capped).Record(now, &Load{Replicas: 30, Metric: "cpu", Unit: 1, Saturated: saturated}, 20, boot)
		if e := ScenariosAt(now, config).Estimate(s, twenty, boot); math.Abs(e.Peak-want) > 0.5 {
			t.Errorf("saturated %t: got a peak of %g, want %g", saturated, e.Peak, want)
		}
		s = s.Record(now.Add(time.Minute), &Load{Replicas: 60, Metric: "cpu", Unit: 1}, 60, boot)
		if got := s.at(MinuteOf(now)); math.Abs(got-want) > 0.5 {
			t.Errorf("saturated %t: the minute is kept as %g, want %g", saturated, got, want)
		}
	}
}

func TestIndependentWorkloadsShareRoomAndThoseInStepDoNot(t *testing.T) {
	now, careful := day(7, "12:00"), Config{Quantile: 0.9}
	for inStep, within := range map[bool][2]float64{false: {0.2, 0.75}, true: {0.95, 1.05}} {
		scenarios, alone := ScenariosAt(now, careful), 0
		var claims []Claim
		for i := range uint64(10) {
			if inStep {
				i = 0
			}
			random := rand.New(rand.NewPCG(i, 1))
			s := recorded(now, func(at time.Time) float64 {
				if now.Sub(at) < anchorMinutes*time.Minute || random.IntN(10) > 0 {
					return 20
				}
				return 30
			})
			claim := Claim{Estimate: scenarios.Estimate(s, twenty, boot), Planned: 20, Size: 1}
			claims, alone = append(claims, claim), alone+scenarios.Share([]Claim{claim})[0]
		}
		shared := 0
		for _, pods := range scenarios.Share(claims) {
			shared += pods
		}
		if share := float64(shared) / float64(alone); !(share >= within[0] && share <= within[1]) {
			t.Errorf("in step %t: %d pods together, and %d alone", inStep, shared, alone)
		}
	}
}

func totals(until time.Time, load func(time.Time) float64) map[Minute]float64 {
	all := map[Minute]float64{}
	for at := monday; at.Before(until); at = at.Add(time.Minute) {
		all[MinuteOf(at)] = load(at) / 2
	}
	return all
}

func TestAFetchedPastIsScoredAndWinsOnlyIfItPredicts(t *testing.T) {
	now := day(8, "08:58")
	fresh := (*Series)(nil).Record(now, &Load{Replicas: 20, Metric: "cpu", Unit: 0.5}, 20, boot)
	ended := rush(func(at time.Time) bool { return at.Before(day(3, "00:00")) })
	for name, c := range map[string]struct {
		load func(time.Time) float64
		wins bool
	}{"a daily rush": {rush(always), true}, "one that has ended": {ended, false}, "a flat load": {rush(func(time.Time) bool { return false }), false}} {
		s := fresh.Merge(fresh.Backfill(totals(now, c.load), twenty, boot, config))
		if s.Score.Wins(config) != c.wins || !s.Filled || s.Span() < 8*24*time.Hour {
			t.Errorf("%s: %s of history, and the score %+v", name, s.Span(), s.Score)
		}
		if e := ScenariosAt(now, config).Estimate(s, twenty, boot); c.wins && e.Replicas < 59 {
			t.Errorf("%s: got %d replicas", name, e.Replicas)
		}
	}
}

// noisy has so many workloads with two weeks of incompressible load, the first the largest.
func noisy(workloads int) History {
	h, random := History{}, rand.New(rand.NewPCG(1, 1))
	for i := range workloads {
		s := &Series{Metric: "cpu", Unit: 1, Open: OpenMinute{Minute: MinuteOf(day(keptDays, "12:00")), Counts: Counts{Replicas: int32(workloads - i)}}}
		for n := range keptDays {
			d := Day{Start: MinuteOf(day(n, "00:00")), Step: 1, Top: lowestTop, Codes: make([]byte, minutesPerDay)}
			for m := range d.Codes {
				d.Codes[m] = byte(1 + random.IntN(255))
			}
			s.Days = append(s.Days, d)
		}
		h[fmt.Sprint("default/web-", i)] = s
	}
	return h
}

func TestAHistorySurvivesEncodingAndIsCoarsenedToFit(t *testing.T) {
	h := noisy(64)
	data, coarsened, err := h.Encode(2 << 20)
	read, readErr := Decode(data)
	if diff := cmp.Diff(h, read); err != nil || readErr != nil || coarsened != 0 || diff != "" {
		t.Fatalf("%v, %v, %d coarsened: %.500s", err, readErr, coarsened, diff)
	}
	// This is a ConfigMap's room for 64 of 5,000 workloads.
	const room = 8 * 900 << 10 * 64 / MaxSeries
	data, coarsened, err = h.Encode(room)
	read, readErr = Decode(data)
	if err != nil || readErr != nil || len(data) > room || len(read) != len(h) || coarsened == 0 || read["default/web-63"].Span() != keptDays*24*time.Hour {
		t.Errorf("%v, %v: %d bytes hold %d workloads, of which %d are coarsened", err, readErr, len(data), len(read), coarsened)
	}
	if h["default/web-63"].Days[0].Step != 1 {
		t.Error("encoding changed the history")
	}
}

func TestAHistoryThatCannotBeReadSaysWhy(t *testing.T) {
	whole, _, _ := noisy(1).Encode(1 << 20)
	broken := noisy(1)
	broken["default/web-0"].Days[3].Codes = []byte{1}
	malformed, _, _ := broken.Encode(1 << 20)
	for _, data := range [][]byte{nil, []byte("{}"), whole[:len(whole)/2], malformed, zipped(`{"series":{}}`), zipped(`{"version":1,"series":{"a":null}}`)} {
		if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%.20q: got %v", data, err)
		}
	}
	if _, err := Decode(zipped(`{"version":2,"series":[]}`)); !errors.Is(err, ErrNewer) {
		t.Errorf("got %v", err)
	}
}

func zipped(text string) []byte {
	var buffer bytes.Buffer
	zip := gzip.NewWriter(&buffer)
	_, _ = zip.Write([]byte(text))
	_ = zip.Close()
	return buffer.Bytes()
}

func TestAHistoryIsBounded(t *testing.T) {
	now := day(20, "12:00")
	s := recorded(now, rush(always))
	if len(s.Days) != keptDays {
		t.Errorf("%d days are kept", len(s.Days))
	}
	// A clock that is wrong for a minute costs one day, and not all.
	if s := s.Record(now.AddDate(1, 0, 0), &Load{Replicas: 1, Metric: "cpu", Unit: 1}, 1, boot).Record(now, nil, 1, boot); s.Span() < 13*24*time.Hour {
		t.Errorf("%s are left", s.Span())
	}
	gone := History{"gone": s}
	if kept, forgotten := gone.Next(History{}, MinuteOf(now)+minutesPerDay), gone.Next(History{}, MinuteOf(now)+forgetAfter); len(kept) != 1 || len(forgotten) != 0 {
		t.Errorf("kept %d after a day, and %d after a week", len(kept), len(forgotten))
	}
	many := History{}.Next(noisy(fineSeries+1), MinuteOf(now))
	if largest, smallest := many["default/web-0"], many[fmt.Sprint("default/web-", fineSeries)]; largest.Days[0].Step != 1 || smallest.Days[0].Step != coarseStep {
		t.Errorf("the steps are %d and %d", largest.Days[0].Step, smallest.Days[0].Step)
	}
}

// BenchmarkOneWorkload is what a loop pays for each autoscaler.
func BenchmarkOneWorkload(b *testing.B) {
	now := day(15, "08:58")
	s, scenarios := recorded(now, rush(always)), ScenariosAt(now, config)
	for b.Loop() {
		scenarios.Estimate(s.Record(now, &Load{Replicas: 20, Metric: "cpu", Unit: 1}, 20, boot), twenty, boot)
	}
}

func FuzzDecode(f *testing.F) {
	whole, _, _ := noisy(1).Encode(1 << 20)
	f.Add(whole)
	f.Fuzz(func(t *testing.T, data []byte) {
		history, err := Decode(data)
		if err != nil {
			return
		}
		if _, _, err := history.Encode(1 << 20); err != nil {
			t.Errorf("what was read cannot be saved: %v", err)
		}
	})
}
