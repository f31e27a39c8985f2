package flags

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const kindBool = "bool"

// value is a pflag.Value that writes to a field of Settings.
type value struct {
	// kind is the type as help and the docs name it.
	kind    string
	initial string
	given   bool
	get     func() string
	set     func(string) error
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.get() }

func (v *value) Set(text string) error {
	v.given = true
	return v.set(text)
}

// parsed binds a field whose current content is the default.
func parsed[T any](kind string, field *T, parse func(string) (T, error), format func(T) string) *value {
	return &value{
		kind: kind, initial: format(*field),
		get: func() string { return format(*field) },
		set: func(text string) error {
			result, err := parse(text)
			if err == nil {
				*field = result
			}
			return err
		},
	}
}

// custom is a flag that does more than fill one field. It shows the text that it was last given.
func custom(kind, initial string, set func(string) error) *value {
	last := initial
	return parsed(kind, &last, func(text string) (string, error) { return text, set(text) }, identity)
}

func identity[S ~string](text S) string { return string(text) }

func boolean(field *bool) *value { return parsed(kindBool, field, parseBool, strconv.FormatBool) }

func parseBool(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("must be true or false")
	}
	return on, nil
}

func text(field *string) *value {
	return parsed("string", field, func(text string) (string, error) { return text, nil }, identity)
}

func oneOf[S ~string](field *S, choices ...S) *value {
	return parsed("string", field, func(text string) (S, error) {
		if !slices.Contains(choices, S(text)) {
			return "", fmt.Errorf("must be one of %s", joined(choices, ", "))
		}
		return S(text), nil
	}, identity)
}

func joined[S ~string](items []S, separator string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = string(item)
	}
	return strings.Join(texts, separator)
}

// duration takes zero or more.
func duration(field *time.Duration) *value { return durationFrom(field, 0, "must not be negative") }

func positiveDuration(field *time.Duration) *value { return durationFrom(field, 1, "must be positive") }

func durationFrom(field *time.Duration, least time.Duration, rule string) *value {
	return parsed("duration", field, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		switch {
		case err != nil:
			return 0, errors.New("must be a duration with its unit, such as 90s or 10m")
		case d < least:
			return 0, errors.New(rule)
		}
		return d, nil
	}, formatDuration)
}

func formatDuration(d time.Duration) string {
	switch {
	case d > 0 && d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d > 0 && d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

// count takes zero or more.
func count(field *int) *value { return integer(field, 0) }

func integer(field *int, least int) *value {
	return parsed("int", field, func(text string) (int, error) {
		n, err := strconv.ParseInt(text, 0, 32)
		switch {
		case errors.Is(err, strconv.ErrRange):
			return 0, errors.New("must fit in 32 bits")
		case err != nil:
			return 0, errors.New("must be a whole number")
		case int(n) < least:
			return 0, fmt.Errorf("must be at least %d", least)
		}
		return int(n), nil
	}, strconv.Itoa)
}

func ratio(field *float64) *value { return number(field, 0, 1) }

func number(field *float64, least, most float64) *value {
	format := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	return parsed("float", field, func(text string) (float64, error) {
		n, err := strconv.ParseFloat(text, 64)
		switch {
		case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
			return 0, errors.New("must be a number")
		case n < least && math.IsInf(most, 1):
			return 0, fmt.Errorf("must be at least %s", format(least))
		case n < least || n > most:
			return 0, fmt.Errorf("must be between %s and %s", format(least), format(most))
		}
		return n, nil
	}, format)
}

// repeated gathers one item each time that it is given, commas and all.
func repeated(field *[]string) *value {
	return parsed("repeated", field, func(text string) ([]string, error) { return append(*field, text), nil }, commas)
}

// commaSeparated splits on commas, and gathers too.
func commaSeparated(field *[]string) *value {
	return parsed("csv", field, func(text string) ([]string, error) {
		if text == "" {
			return *field, nil
		}
		items, err := csv.NewReader(strings.NewReader(text)).Read()
		return append(*field, items...), err
	}, commas)
}

func commas(items []string) string { return strings.Join(items, ",") }

// then runs after each good value, for a setting that two parts need.
func (v *value) then(after func()) *value {
	set := v.set
	v.set = func(text string) error {
		err := set(text)
		if err == nil {
			after()
		}
		return err
	}
	return v
}
