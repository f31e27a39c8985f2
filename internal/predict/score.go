package predict

import "slices"

const (
	// scoreMemory is the age in minutes at which a minute's weight has fallen to 1/e.
	scoreMemory = 3 * minutesPerDay
	// Room outlasts the replicas and the predictions that it was for, by about the default scale-down timers.
	replicasLinger, predictionsLinger = 15, 10
)

// Counts are the replicas that a workload had in a minute, and those that were predicted in it.
type Counts struct {
	Replicas  int32 `json:"r"`
	Predicted int32 `json:"p,omitempty"`
}

// Score compares a workload's predictions, acted on or not, with "the same as now". The sums are pod-minutes, and fade.
type Score struct {
	// Waiting is what ordering for the present count leaves without room, and Saved the part that predictions had room for.
	Waiting float64 `json:"waiting"`
	Saved   float64 `json:"saved"`
	// Idle is the room that predictions added, and Used the room that the replicas took.
	Idle float64 `json:"idle"`
	Used float64 `json:"used"`
	// Minutes is the time that the sums cover.
	Minutes float64 `json:"minutes"`
	// Recent are the last minutes, the newest last.
	Recent []Counts `json:"recent,omitempty"`
}

// Wins reports whether the waiting that was saved is worth the room that stood idle.
func (s Score) Wins(config Config) bool {
	// Less than a pod-minute is all that remains of a win long ago.
	return s.Saved >= 1 && s.Saved*config.worth() > s.Idle
}

// after adds a minute, whose room was ordered horizon minutes before. A gap follows it unless continued is set.
func (s Score) after(minute Counts, horizon int, continued bool) Score {
	recent := append(slices.Clone(s.Recent[max(0, len(s.Recent)-horizon-replicasLinger):]), minute)
	if s.Recent = recent; !continued {
		s.Recent = nil
	}
	if len(recent) <= horizon {
		return s
	}
	roomThen, predictedThen := roomAfter(recent[:len(recent)-horizon])
	room, predicted := roomAfter(recent)
	waiting := max(0, minute.Replicas-roomThen)
	const fade = 1 - 1.0/scoreMemory
	s.Waiting = s.Waiting*fade + float64(waiting)
	s.Saved = s.Saved*fade + float64(min(waiting, max(0, predictedThen-roomThen)))
	s.Idle = s.Idle*fade + float64(max(0, predicted-room))
	s.Used = s.Used*fade + float64(room)
	s.Minutes = s.Minutes*fade + 1
	return s
}

// roomAfter is the room that stands after some minutes, for replicas and for predictions.
func roomAfter(minutes []Counts) (replicas, predicted int32) {
	for i, c := range minutes {
		if age := len(minutes) - 1 - i; age <= replicasLinger {
			replicas = max(replicas, c.Replicas)
			if age <= predictionsLinger {
				predicted = max(predicted, c.Predicted)
			}
		}
	}
	return replicas, predicted
}
