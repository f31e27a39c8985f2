// Package soak runs two replicas of Tandem under churn and failures, and checks
// that they leak nothing. It runs only if TANDEM_SOAK gives a duration.
package soak
