package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// readRange reads the answer of Prometheus's range API, or the bare list that promtool prints.
func readRange(text string, choice string) (*Trace, error) {
	var answer struct {
		Error string
		Data  struct {
			ResultType string
			Result     json.RawMessage
		}
	}
	var matrix model.Matrix
	err := json.Unmarshal([]byte(text), &answer.Data.Result)
	if text[0] == '{' && err == nil {
		err = json.Unmarshal([]byte(text), &answer)
	}
	switch {
	case answer.Error != "":
		return nil, fmt.Errorf("this is Prometheus's error %q, not its data", answer.Error)
	case err == nil && text[0] == '{' && answer.Data.ResultType != model.ValMatrix.String():
		return nil, errors.New("this JSON holds no range of samples; save the answer of Prometheus's /api/v1/query_range")
	case err == nil:
		err = json.Unmarshal(answer.Data.Result, &matrix)
	}
	if err != nil {
		return nil, fmt.Errorf("this is not the JSON of Prometheus's /api/v1/query_range: %w", err)
	}
	series, err := chooseSeries(matrix, choice)
	if err != nil {
		return nil, err
	}
	values := slices.DeleteFunc(series.Values, func(s model.SamplePair) bool { return math.IsNaN(float64(s.Value)) })
	slices.SortStableFunc(values, func(a, b model.SamplePair) int { return a.Timestamp.Time().Compare(b.Timestamp.Time()) })
	if len(values) < 2 {
		return nil, fmt.Errorf("the series %s has fewer than two values", series.Metric)
	}
	trace := &Trace{Start: values[0].Timestamp.Time().UTC()}
	for _, sample := range values {
		at, load := sample.Timestamp.Time(), float64(sample.Value)
		if load < 0 || math.IsInf(load, 0) {
			return nil, fmt.Errorf("the value at %s is %g, which is no load", at.UTC().Format(time.RFC3339), load)
		}
		trace.Duration = at.Sub(trace.Start)
		trace.Samples = append(trace.Samples, Sample{At: trace.Duration, Load: load})
	}
	if trace.Duration > MaxDuration {
		return nil, errors.New("its samples are over 31 days apart, which is the limit for a trace")
	}
	trace.Reading = fmt.Sprintf("%d values of the series %s over %s, peaking at %.6g", len(values), series.Metric, trace.Duration.Round(time.Second), trace.peak())
	return trace, nil
}

// chooseSeries takes a number from 1, a label's value, or LABEL=VALUE.
func chooseSeries(matrix model.Matrix, choice string) (*model.SampleStream, error) {
	if matrix = slices.DeleteFunc(matrix, func(s *model.SampleStream) bool { return s == nil }); len(matrix) == 0 {
		return nil, errors.New("the query found no series")
	}
	matches := slices.DeleteFunc(slices.Clone(matrix), func(s *model.SampleStream) bool {
		for label, value := range s.Metric {
			if choice == string(value) || strings.ReplaceAll(choice, `"`, "") == string(label)+"="+string(value) {
				return false
			}
		}
		return choice != ""
	})
	if number, err := strconv.Atoi(choice); err == nil && number >= 1 && number <= len(matrix) {
		if len(matches) > 1 || len(matches) == 1 && matches[0] != matrix[number-1] {
			return nil, fmt.Errorf("%s is the number of one series and a label's value in another; give --trace-column=LABEL=VALUE", choice)
		}
		return matrix[number-1], nil
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("none of its series matches --trace-column=%s; the first is %s", choice, matrix[0].Metric)
	}
	if len(matches) > 1 {
		return nil, fmt.Errorf("it has %d series, such as %s; sum them in the query, or name one with --trace-column=LABEL=VALUE", len(matrix), matrix[0].Metric)
	}
	return matches[0], nil
}
