package forge

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const (
	maxMessage  = 300
	tokenSource = "SNUG_TOKEN or --token-file"
)

// errNotTaken is for a name that the forge dropped without a word.
var errNotTaken = errors.New("the forge did not take the name: check its spelling, and that it has access to the repository")

// strict turns every reply that is no answer and no redirect into a refusal, so that no SDK's own errors need reading.
type strict struct {
	site Site
	next http.RoundTripper
}

func (s strict) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := s.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := peek(reply)
	if err != nil {
		return nil, err
	}
	answered := reply.StatusCode < http.StatusMultipleChoices && (len(body) == 0 || json.Valid(body))
	if answered || reply.StatusCode/100 == 3 && reply.Header.Get("Location") != "" {
		return reply, nil
	}
	text := message(body)
	if token, ok := strings.CutPrefix(reply.Request.Header.Get("Authorization"), "Bearer "); ok {
		text = strings.ReplaceAll(text, token, "the token")
	}
	return nil, &refusal{site: s.site, status: reply.StatusCode, message: text}
}

// message reads the reason from the body of any forge's refusal. A proxy's page has none.
func message(body []byte) string {
	var reply struct {
		Message json.RawMessage // GitLab's can be a list or a map
		Error   string
		Errors  []json.RawMessage // GitHub's are objects or plain text
	}
	_ = json.Unmarshal(body, &reply) // what has another shape is left out
	var text string
	if json.Unmarshal(reply.Message, &text) != nil {
		text = string(reply.Message) + reply.Error
	}
	parts := []string{text}
	for _, item := range reply.Errors {
		var detail struct{ Message, Field, Code string }
		if json.Unmarshal(item, &detail.Message) != nil && json.Unmarshal(item, &detail) == nil && detail.Message == "" && detail.Code != "" {
			detail.Message = detail.Field + " is " + detail.Code
		}
		if detail.Message != "" {
			parts = append(parts, detail.Message)
		}
	}
	return strings.Join(strings.Fields(strings.Join(parts, ": ")), " ")
}

// A refusal is a forge's reply that is no answer. It names the address and the remedy.
type refusal struct {
	site    Site
	status  int
	message string
}

func (r *refusal) Error() string {
	s := r.site
	switch {
	case r.status == http.StatusUnauthorized:
		return fmt.Sprintf("%s refused the token, or got none: check %s, and that it has not expired", s.URL, tokenSource)
	case r.status == http.StatusForbidden:
		return fmt.Sprintf("%s denied access (%.*s): the token in %s, or the App, must be allowed to do that in %s/%s",
			s.URL, maxMessage, r.message, tokenSource, s.Owner, s.Name)
	case r.status == http.StatusNotFound:
		return fmt.Sprintf("%s can't find it in %s/%s: check --forge and --forge-url, that the feature is turned on, and that the token in %s may see it",
			s.URL, s.Owner, s.Name, tokenSource)
	case r.status == http.StatusMethodNotAllowed && strings.Contains(r.message, "moved projects"):
		return fmt.Sprintf("%s takes no writes for %s/%s, which was renamed or moved: give its new address in --repo", s.URL, s.Owner, s.Name)
	case r.status < http.StatusMultipleChoices:
		return fmt.Sprintf("%s doesn't answer as the forge's API does: check --forge and --forge-url", s.URL)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s answered %d %s: %.*s", s.URL, r.status, http.StatusText(r.status), maxMessage, r.message), ": ")
}

// status returns that of a refusal, or zero.
func status(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// says reports whether a refusal's message holds a phrase.
func says(err error, phrase string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && strings.Contains(r.message, phrase)
}

// Plain takes the request's method and URL off an error, which says enough without them.
func Plain(err error) error {
	if request, ok := err.(*url.Error); ok { //nolint:errorlint // one that is wrapped keeps what was said about it
		return request.Err
	}
	return err
}
