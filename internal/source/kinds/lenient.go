package kinds

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// decodeScalarLeniently reads a scalar as the type that its field has, whatever
// its quoting: an unquoted label value 1.10 or true, replicas "3", a yes.
func decodeScalarLeniently(decoder *jsontext.Decoder, pointer any) error {
	if kind := decoder.PeekKind(); kind != '"' && kind != '0' && kind != 't' && kind != 'f' {
		return errors.ErrUnsupported
	}
	set := scalarSetter(pointer)
	if set == nil {
		return errors.ErrUnsupported
	}
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	return set(token.String())
}

func scalarSetter(pointer any) func(text string) error {
	switch target := pointer.(type) {
	case *metav1.Duration:
		return func(text string) error { return setDuration(target, text) }
	case *metav1.Time:
		return func(text string) error { return setTime(&target.Time, text) }
	case *time.Time:
		return func(text string) error { return setTime(target, text) }
	}
	field := reflect.ValueOf(pointer).Elem()
	switch field.Kind() {
	case reflect.String:
		return func(text string) error { field.SetString(text); return nil }
	case reflect.Bool:
		return func(text string) error { return setBool(field, text) }
	case reflect.Int, reflect.Int32, reflect.Int64:
		return func(text string) error { return setInt(field, text) }
	case reflect.Float64:
		return func(text string) error { return setFloat(field, text) }
	}
	return nil
}

func setDuration(duration *metav1.Duration, text string) (err error) {
	if duration.Duration, err = time.ParseDuration(text); err != nil {
		return fmt.Errorf("%.40q is not a duration with a unit, such as 90s or 2m", text)
	}
	return nil
}

// setTime takes the spellings that YAML libraries write, if they give the zone.
func setTime(at *time.Time, text string) (err error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if *at, err = time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%.40q is not a time with a zone, such as 2026-11-27T09:00:00Z", text)
}

func setBool(field reflect.Value, text string) error {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		field.SetBool(true)
	case "false", "no", "n", "off":
		field.SetBool(false)
	default:
		return fmt.Errorf("%.40q is neither true nor false", text)
	}
	return nil
}

// setInt reads 0644 as octal, as kubectl does. It takes 3.0 for 3, but not
// 3.000, which may as well mean three thousand.
func setInt(field reflect.Value, text string) error {
	number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 0, field.Type().Bits())
	if real, realErr := strconv.ParseFloat(text, 64); err != nil && realErr == nil && strings.ContainsAny(text, "eE") {
		number, err = strconv.ParseInt(strconv.FormatFloat(real, 'f', -1, 64), 10, field.Type().Bits())
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return fmt.Errorf("%.40s is out of range", text)
	case err != nil:
		return fmt.Errorf("%.40q is not a whole number", text)
	}
	field.SetInt(number)
	return nil
}

func setFloat(field reflect.Value, text string) error {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return fmt.Errorf("%.40q is not a number, such as 0.192", text)
	}
	field.SetFloat(number)
	return nil
}
