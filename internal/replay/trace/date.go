package trace

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	// clockPart has hours, minutes, seconds, their fraction, a half of the day, a zone's name and its offset.
	clockPart = regexp.MustCompile(`(?i)(?:^|[ T_,]+|:)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9})\d*)?)?(?: ?([ap])\.?m\.?)?(?: ?([a-z]{1,5}))?(?: ?([+-]\d\d?)(?::?(\d\d))?)?(?: \(?[a-z][a-z ]*\)?)?(?: |$)`)
	weekday   = regexp.MustCompile(`(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[,.]? `)
	ordinal   = regexp.MustCompile(`(\d)(st|nd|rd|th)\b`)
	dotted    = regexp.MustCompile(`^\d\d?\. ?\d\d?\.`)
	dateGaps  = regexp.MustCompile(`[-/., ]+`)
)

// moment is a point in time, as one cell spells it.
type moment struct {
	at time.Time
	// dateless moments have only a time of day.
	dateless bool
	// zone is a name, such as CEST, whose offset is unknown.
	zone string
}

func hasClock(cell string) bool { return clockPart.MatchString(cell) }

func isClockOnly(cell string) bool {
	m, ok := parseMoment(cell, DayFirst)
	return ok && m.dateless
}

// isTime reports whether a cell is a date, a time of day or a duration with its unit.
func isTime(cell string) bool {
	if !hasDigit(cell) {
		return false
	}
	if _, err := time.ParseDuration(cell); err == nil {
		return cell != "0"
	}
	if isNumber(cell) {
		return false
	}
	_, dayFirst := parseMoment(cell, DayFirst)
	_, monthFirst := parseMoment(cell, MonthFirst)
	return dayFirst || monthFirst
}

func parseMoment(cell string, order DateOrder) (moment, bool) {
	// The usual spellings skip the expressions, which would dominate a long log.
	for _, layout := range []string{time.DateTime, time.RFC3339, "20060102T150405Z0700", "20060102T150405"} {
		if at, err := time.ParseInLocation(layout, cell, time.UTC); err == nil {
			return moment{at: at}, true
		}
	}
	var m moment
	var clock time.Duration
	if span := clockPart.FindStringSubmatchIndex(cell); span != nil {
		var ok bool
		if clock, m.zone, ok = parseClock(clockPart.FindStringSubmatch(cell)); !ok {
			return m, false
		}
		if cell = strings.TrimSpace(cell[:span[0]] + " " + cell[span[1]:]); cell == "" {
			return moment{at: time.Unix(0, 0).Add(clock), dateless: true, zone: m.zone}, true
		}
	}
	day, ok := parseDate(cell, order)
	m.at = day.Add(clock)
	return m, ok
}

// parseClock gives the time since midnight UTC.
func parseClock(parts []string) (clock time.Duration, zone string, ok bool) {
	number := func(text string) int {
		n, _ := strconv.Atoi(text) // Digits, or empty for zero.
		return n
	}
	hour, minute, second := number(parts[1]), number(parts[2]), number(parts[3])
	if half := strings.ToLower(parts[5]); half != "" {
		if hour > 12 {
			return 0, "", false
		}
		if hour %= 12; half == "p" {
			hour += 12
		}
	}
	offset := 60*number(strings.TrimLeft(parts[7], "+-")) + number(parts[8])
	if strings.HasPrefix(parts[7], "-") {
		offset = -offset
	}
	if zone = strings.ToUpper(parts[6]); parts[7] != "" || zone == "Z" || zone == "UTC" || zone == "GMT" {
		zone = ""
	}
	nanoseconds := number((parts[4] + "000000000")[:9])
	seconds := 60*(60*hour+minute-offset) + second
	return time.Duration(seconds)*time.Second + time.Duration(nanoseconds), zone, minute < 60 && second <= 60
}

func parseDate(text string, order DateOrder) (time.Time, bool) {
	text = ordinal.ReplaceAllString(weekday.ReplaceAllString(strings.TrimSuffix(text, " at"), ""), "$1")
	text = strings.TrimSpace(dateGaps.ReplaceAllString(strings.Replace(text, "Sept ", "Sep ", 1), " "))
	layouts := []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2", "2 Jan 06", "2 1 2006", "2 1 06"}
	if order == MonthFirst {
		layouts = append(layouts[:len(layouts)-2], "1 2 2006", "1 2 06")
	}
	for _, layout := range layouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, true
		}
	}
	return time.Time{}, false
}
