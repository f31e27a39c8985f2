package api

import (
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
)

// ErrMissing says that AWS answered, and has no such thing.
var ErrMissing = errors.New("AWS does not list it")

var errKeepsFailing = errors.New("it has failed for minutes")

// Throttled reports whether AWS turned a request away for its rate.
func Throttled(err error) bool {
	return retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// Refused reports whether AWS answered that it did not carry out the request.
// After any other error it may have.
func Refused(err error) bool {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	return Throttled(err) || ok && response.HTTPStatusCode() >= http.StatusBadRequest && response.HTTPStatusCode() < http.StatusInternalServerError
}

// Lasting reports whether asking again will not help: the right is lacking,
// the thing does not exist, or the service cannot be reached from here.
func Lasting(err error) bool {
	if errors.Is(err, errKeepsFailing) {
		return true
	}
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code := refusal.ErrorCode()
		return strings.HasPrefix(code, "AccessDenied") || code == "UnauthorizedOperation" || strings.Contains(code, "NotFound")
	}
	return errors.Is(err, ErrMissing)
}
