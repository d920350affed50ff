package upstream

import (
	"regexp"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// PatchedObject returns the JSON that the handler of a patch quotes in its error, when the patched object does not decode.
func PatchedObject(err error) (patched []byte, found bool) {
	cause, ok := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	if !ok || cause.Field != "patch" {
		return nil, false
	}
	quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(cause.Message, field.ErrorTypeInvalid.String()+": "))
	text, err := strconv.Unquote(quoted)
	return []byte(text), err == nil
}

// IsDuplicateField tells a strict decoding error for a field that is given twice from one for an unknown field.
func IsDuplicateField(strictErr error) bool { return strings.HasPrefix(strictErr.Error(), "duplicate") }

// ParametersNotSynced is in the refusal of an admission policy whose parameters the server cannot list.
const ParametersNotSynced = "not yet synced to use for admission"

var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+) failed`)

// FailedChecks returns the names of the checks that an answer of /readyz lists as failed.
func FailedChecks(answer string) (names []string) {
	for _, match := range failedCheck.FindAllStringSubmatch(answer, -1) {
		names = append(names, match[1])
	}
	return names
}

// CheckFailure returns the reason in the answer of a single health check.
func CheckFailure(answer string) string {
	return strings.TrimPrefix(strings.TrimSpace(answer), "internal server error: ")
}
