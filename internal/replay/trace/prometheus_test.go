package trace

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	webSeries = `{"metric":{"app":"web"},"values":[[1772438400,"4"],[1772438460,"NaN"],[1772438520.5,"9.5"]]}`
	apiSeries = `{"metric":{"app":"api"},"values":[[1772438400,"1"],[1772438460,"2"]]}`
)

func rangeOf(series ...string) string {
	return `{"status":"success","data":{"resultType":"matrix","result":[` + strings.Join(series, ",") + `]}}`
}

func TestPrometheusRangesAreTraces(t *testing.T) {
	want := &Trace{Start: time.Date(2026, time.March, 2, 8, 0, 0, 0, time.UTC), Duration: 120500 * time.Millisecond, Samples: []Sample{{0, 4}, {120500 * time.Millisecond, 9.5}}}
	for _, c := range [][2]string{
		{rangeOf(webSeries)}, {"\ufeff\r\n" + strings.ReplaceAll(rangeOf(webSeries), ",", ",\r\n  ")}, {"[" + webSeries + "]"},
		{rangeOf(apiSeries, webSeries), "app=web"}, {rangeOf(apiSeries, webSeries), "web"}, {rangeOf(apiSeries, webSeries), "2"},
	} {
		options := DefaultOptions()
		options.Column = c[1]
		got, err := Read(strings.NewReader(c[0]), options)
		if err != nil {
			t.Fatalf("%q: %v", c, err)
		}
		if got.Reading = ""; cmp.Diff(want, got) != "" {
			t.Errorf("%q: %s", c, cmp.Diff(want, got))
		}
	}
}

func TestJSONThatIsNoTraceSaysWhy(t *testing.T) {
	for text, message := range map[string]string{
		rangeOf():                     "found no series",
		rangeOf(apiSeries, webSeries): "it has 2 series",
		rangeOf(webSeries)[:70]:       "not the JSON",
		`{"status":"error","error":"exceeded maximum resolution"}`:        "exceeded maximum resolution",
		`{"status":"success","data":{"resultType":"vector","result":[]}}`: "query_range",
		rangeOf(strings.Replace(webSeries, `"4"`, `"-4"`, 1)):             "is -4",
		rangeOf(strings.Replace(webSeries, `"4"`, `"NaN"`, 1)):            "fewer than two",
	} {
		if _, err := Read(strings.NewReader(text), DefaultOptions()); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: got %v, want %q", text, err, message)
		}
	}
}

func TestATraceStartsAtItsFirstDate(t *testing.T) {
	for text, want := range map[string]string{
		"2026-03-02T09:00:00+01:00,1\n2026-03-02T09:01:00+01:00,2": "2026-03-02 08:00:00",
		"1772438400000,1\n1772438460000,2":                         "2026-03-02 08:00:00",
		"46083.25,1\n46083.5,2":                                    "2026-03-02 06:00:00",
		"0,1\n60,2":                                                "0001-01-01 00:00:00",
		"08:00,1\n08:01,2":                                         "0001-01-01 00:00:00",
	} {
		if got, err := Read(strings.NewReader("time,load\n"+text), DefaultOptions()); err != nil || got.Start.Format(time.DateTime) != want {
			t.Errorf("%q: got %+v and error %v", text, got, err)
		}
	}
}
