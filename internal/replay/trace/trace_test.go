package trace

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

// spellings are all the same trace: 10 at the start, 1234.5 after a minute, and 20 after two.
func spellings() map[string]string {
	const plain = "time,load\n0,10\n60,1234.5\n120,20\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	dated := func(first, second, third string) string {
		return "Time,load\n" + first + ",10\n" + second + ",1234.5\n" + third + ",20\n"
	}
	return map[string]string{
		"seconds":           plain,
		"no header":         "0,10\n60,1234.5\n120,20",
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16":            wide,
		"Windows-1252":      "Zeit;Gr\xf6\xdfe\n0;10\n60;1.234,5\n120;20\n",
		"tabs":              strings.ReplaceAll(plain, ",", "\t"),
		"spaces":            "time   load\n0   10\n60  1234.5\n120 20\n",
		"Markdown":          "| time | load |\n|---|---|\n| 0 | 10 |\n| 60 | 1234.5 |\n| 120 | 20 |\n",
		"quoted commas":     "time,load\n0,10\n60,\"1234,5\"\n120,20\n",
		"thousands":         "time,load\n0,10\n60,\"1,234.5\"\n120,20\n",
		"titles and totals": "Load on the shop,\nExported,2024-03-01 09:00\n\ntime,load\n0,10\n# the sale\n60,1234.5\n,\ntime,load\n120,20\nTotal,1264.5\n",
		"newest first":      "time,load\n120,20\n60,1234.5\n0,10\n",
		"time last":         "load,timestamp\n10,0\n1234.5,60\n20,120\n",
		"a row index":       ",time,load\n0,0,10\n1,60,1234.5\n2,120,20\n",
		"gaps":              "time,load\n0,10\n30,null\n60,1234.5\n90,\n120,20\n",
		"minutes":           "minute,load\n0,10\n1,1234.5\n2,20\n",
		"Grafana":           "sep=,\n\"Time\",\"sum(rate(http[5m]))\"\n2024-03-01 12:00:00,10 req/s\n2024-03-01 12:01:00,1.2345 K req/s\n2024-03-01 12:02:00,20 req/s\n",
		"older Grafana":     "Series;Time;Value\nweb;2024-03-01T12:00:00+01:00;10\nweb;2024-03-01T12:01:00+01:00;1234.5\nweb;2024-03-01T12:02:00+01:00;20\n",
		"date apart":        "Date;Time;Load\n29.02.2024;23:59;10\n01.03.2024;00:00;1234,5\n01.03.2024;00:01;20\n",
		"durations":         dated("0", "1m", "2m0s"),
		"Unix seconds":      dated("1709294400", "1709294460", "1709294520"),
		"Unix milliseconds": dated("1709294400000", "1709294460000", "1709294520000"),
		"spreadsheet days":  dated("45352.5", "45352.5006944444", "45352.5013888889"),
		"clock at midnight": dated("23:59:00", "00:00:00", "00:01:00"),
		"one unclear day":   dated("01/02/2024 12:00", "01/02/2024 12:01", "01/02/2024 12:02"),
		"month first":       dated("1/12/2024 11:59 PM", "1/13/2024 12:00 AM", "1/13/2024 12:01 AM"),
		"day first":         dated("12/01/24 23:59", "13/01/24 00:00", "13/01/24 00:01"),
		"month names":       dated(`"Fri, 1 Mar 2024 12:00:00 GMT"`, `"March 1st, 2024 12:01:00"`, "01-Mar-2024 12:02"),
		"summer time":       dated("2024-03-31 01:59:00 +0100", "2024-03-31 03:00:00+02:00", "2024-03-31 01:01:00 UTC"),
	}
}

func TestSpellingsGiveTheSameTrace(t *testing.T) {
	want := []Sample{{0, 10}, {time.Minute, 1234.5}, {2 * time.Minute, 20}}
	for name, text := range spellings() {
		got, err := Read(strings.NewReader(text), DefaultOptions())
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, got.Samples, cmpopts.EquateApprox(1e-12, 0)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestBytesThatMatterAndAreNotUTF8AreRefused(t *testing.T) {
	for _, saved := range []string{"time;load\n0;10\n60;1\xa0234\n120;20\n", "time;load;id\n0;1\xa0000;1\n60;2\xa0000;2\n", "0\x00,\x001\x00", "PK\x03\x04\x14\x00"} {
		if _, err := Read(strings.NewReader(saved), DefaultOptions()); err == nil || !strings.Contains(err.Error(), "save it as UTF-8") {
			t.Errorf("%q: %v", saved, err)
		}
	}
}

const requestLog = `TIMESTAMP,In,Out
2023-11-16 18:00:00.25,100,1
2023-11-16 18:00:01.50,200,1
2023-11-16 18:00:09.75,300,1
2023-11-16 18:00:10.25,400,1
2023-11-16 18:00:25.25,500,1
`

func TestEventsBecomeARate(t *testing.T) {
	for name, tc := range map[string]struct {
		options Options
		want    []Sample
	}{
		"counted": {Options{}, []Sample{{0, 0.3}, {10 * time.Second, 2.0 / 15}}},
		"weighed": {Options{Kind: Events, Column: "in"}, []Sample{{0, 60}, {10 * time.Second, 60}}},
	} {
		tc.options.Window = 10 * time.Second
		got, err := Read(strings.NewReader(requestLog), tc.options)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if diff := cmp.Diff(tc.want, got.Samples); diff != "" || got.Duration != 25*time.Second {
			t.Errorf("%s lasts %s (-want +got):\n%s", name, got.Duration, diff)
		}
	}
}

func TestAmbiguityNamesTheOptionThatSettlesIt(t *testing.T) {
	for name, tc := range map[string]struct {
		text, message string
		options       Options
		want          Sample
	}{
		"day or month": {
			"time,load\n01/02/2024 23:00,1\n02/02/2024 01:00,2\n", `line 3: "02/02/2024 01:00" may have its day or its month first`,
			Options{DateOrder: DayFirst}, Sample{2 * time.Hour, 2},
		},
		"decimals or thousands": {"time;load\n0;1.200\n60;2.500\n", `line 2: "1.200" may have decimals or thousands`, Options{DecimalMark: Comma}, Sample{time.Minute, 2500}},
		"two series":            {"time,eu,us\n0,1,2\n60,3,4\n", `column "eu" and column "us" could each be the load`, Options{Column: "us"}, Sample{time.Minute, 4}},
		"steady times alone":    {"time,load\n0,\n1,\n2,\n", "no column but the time holds numbers", Options{Kind: Events}, Sample{time.Second, 2}},
		"two times": {
			"start,end,load\n12:00,12:05,1\n12:01,12:07,2\n", `column "start" and column "end" could each be the time`,
			Options{TimeColumn: "2"}, Sample{2 * time.Minute, 2},
		},
		"a log or a series": {"time,tokens\n0.5,7\n0.7,9\n3.5,8\n", "as uneven as a log's", Options{Kind: Values}, Sample{3 * time.Second, 8}},
	} {
		if _, err := Read(strings.NewReader(tc.text), DefaultOptions()); err == nil || !strings.Contains(err.Error(), tc.message) || !strings.Contains(err.Error(), "--trace-") {
			t.Errorf("%s: got %v, want %q and an option", name, err, tc.message)
		}
		tc.options.Window = time.Second
		if got, err := Read(strings.NewReader(tc.text), tc.options); err != nil || got.Samples[len(got.Samples)-1] != tc.want {
			t.Errorf("%s, settled: got %v, %v; want it to end with %v", name, got, err, tc.want)
		}
	}
}

func TestBadTracesNameTheCause(t *testing.T) {
	for text, message := range map[string]string{
		"":                                               "no row holds a time",
		"time,load\n":                                    "no row holds a time",
		"PK\x03\x04\x14\x00":                             "workbook",
		"time,load\n0,1\n":                               "two different times",
		"time,load\n0,1\n60,lots\n120,2\n":               `line 3: "lots" in column "load" is not a number`,
		"time,load\n0,1\n60,-2\n":                        `line 3: the load "-2" is negative`,
		"time,load\n0,1,5\n60,2,5\n":                     "line 2 has 3 columns where 2 are expected",
		"time,load\n0,1\n60,2\n60,3\n":                   "lines 3 and 4 give different loads",
		"time,load\n0,5 ms\n60,2 s\n":                    `mixes the units "ms" and "s"`,
		"time,load\n0,1\n9999999,2\n":                    "over 31 days apart",
		"time,load\n15:46.7,1\n15:47.7,2\n":              "has lost its date and hour",
		"time,load\n12:00,1\nnoon,2\n12:02,3\n12:03,4\n": `line 3: "noon"`,
		"time,load\n0,1\n60,\"2\n120,3\n180,4\n":         "line 3 opens a quote",
		"time,load\n2024-03-31 01:00 CET,1\n2024-03-31 03:00 CEST,2": "the time zone changes",
	} {
		if _, err := Read(strings.NewReader(text), DefaultOptions()); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%q: got %v, want %q", text, err, message)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range spellings() {
		f.Add(text)
	}
	f.Add(requestLog)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Read(strings.NewReader(text), DefaultOptions())
		if err != nil {
			return
		}
		if got.Duration <= 0 || got.Duration > MaxDuration || got.Samples[0].At != 0 {
			t.Fatalf("the trace lasts %s and starts at %s", got.Duration, got.Samples[0].At)
		}
		for i, sample := range got.Samples {
			if !(sample.Load >= 0) || math.IsInf(sample.Load, 0) || i > 0 && sample.At <= got.Samples[i-1].At || got.At(sample.At) != sample.Load {
				t.Fatalf("sample %d is %v", i, sample)
			}
		}
	})
}
