package lint

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswerBytes = 64 << 20
)

// Webhook is a running conversion webhook.
type Webhook struct {
	url    *url.URL
	client *http.Client
}

// NewWebhook checks the address and reads the authorities to trust, which are the
// system's if caFile is empty. serverName, if set, is the name that its certificate must have.
func NewWebhook(address, caFile, serverName string) (*Webhook, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" {
		return nil, fmt.Errorf("--webhook %q is not an http or https URL: give one such as https://localhost:9443/convert", address)
	}
	config := &tls.Config{ServerName: serverName}
	if caFile != "" {
		const wayOut = "give the PEM file of the authority that signed the webhook's certificate"
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--webhook-ca-file %q cannot be read (%w): %s", caFile, errors.Unwrap(err), wayOut)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--webhook-ca-file %q holds no certificate: %s", caFile, wayOut)
		}
	}
	return &Webhook{url: parsed, client: &http.Client{
		Transport:     &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment},
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// outage is an error of the webhook as a whole, so that sending another object would not help.
type outage struct{ error }

func (w *Webhook) outage(format string, args ...any) error {
	return outage{fmt.Errorf("the webhook at %s %s", w.url.Redacted(), fmt.Sprintf(format, args...))}
}

// convert sends a ConversionReview, and checks the answer as kube-apiserver does.
// The text of any error but an outage continues a sentence that begins with "the webhook".
func (w *Webhook) convert(ctx context.Context, objects []jsonObject, apiVersion string) ([]jsonObject, error) {
	request := &apiextensionsv1.ConversionRequest{UID: uuid.NewUUID(), DesiredAPIVersion: apiVersion}
	for _, object := range objects {
		request.Objects = append(request.Objects, runtime.RawExtension{Raw: []byte(toJSON(object))})
	}
	body, err := w.post(ctx, toJSON(apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "ConversionReview"}, Request: request}))
	if err != nil {
		return nil, err
	}
	var review apiextensionsv1.ConversionReview
	if err := utiljson.Unmarshal(body, &review); err != nil || review.Response == nil {
		return nil, w.outage("answers with no ConversionReview, but %.100q: give the path at which it converts, which is often /convert", body)
	}
	switch response := review.Response; {
	case response.Result.Status != metav1.StatusSuccess:
		return nil, fmt.Errorf("fails with %.300q", response.Result.Message)
	case response.UID != request.UID:
		return nil, errors.New("answers with another uid than the request's")
	case len(response.ConvertedObjects) != len(objects):
		return nil, errors.New("answers with more or fewer objects than it was sent")
	}
	answers := make([]jsonObject, len(objects))
	for i, raw := range review.Response.ConvertedObjects {
		if err := utiljson.Unmarshal(raw.Raw, &answers[i]); err != nil {
			return nil, errors.New("answers with something that is no object")
		}
		if err := checkIdentity(objects[i], answers[i], apiVersion); err != nil {
			return nil, err
		}
	}
	return answers, nil
}

func checkIdentity(sent, answer jsonObject, apiVersion string) error {
	for _, path := range []string{"apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.uid"} {
		want, _, _ := unstructured.NestedString(sent, strings.Split(path, ".")...)
		if path == "apiVersion" {
			want = apiVersion
		}
		if got, _, _ := unstructured.NestedString(answer, strings.Split(path, ".")...); got != want {
			return fmt.Errorf("answers with another object, whose %s is %.100q and not %q", path, got, want)
		}
	}
	return nil
}

func (w *Webhook) post(ctx context.Context, review string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.String(), strings.NewReader(review))
	if err != nil {
		return nil, w.explain(err)
	}
	request.Header.Set("Content-Type", runtime.ContentTypeJSON)
	request.Header.Set("Accept", runtime.ContentTypeJSON)
	// A conversion changes nothing, so the transport may repeat it if an idle connection was closed. This header is not sent.
	request.Header["Idempotency-Key"] = nil
	response, err := w.client.Do(request)
	if err != nil {
		return nil, w.explain(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	switch code := response.StatusCode; {
	case err != nil:
		return nil, w.explain(err)
	case len(body) > maxAnswerBytes:
		return nil, w.outage("answers with more than %d MiB: see its log", maxAnswerBytes>>20)
	case code == http.StatusInternalServerError:
		return nil, fmt.Errorf("fails with HTTP %d %.300q", code, bytes.TrimSpace(body))
	case code != http.StatusOK:
		return nil, w.outage("answers HTTP %d %.100q: give the scheme and the path at which it converts, as in https://HOST/convert", code, bytes.TrimSpace(body))
	}
	return body, nil
}

func (w *Webhook) explain(err error) error {
	failure, isFailure := errors.AsType[*url.Error](err)
	if isFailure {
		err = failure.Err
	}
	switch {
	case os.IsTimeout(err):
		return w.outage("gave no answer within %v: see its log", w.client.Timeout)
	case errors.Is(err, io.EOF):
		// This is what a panic in a Go handler looks like.
		return errors.New("closes the connection with no answer")
	case errors.As(err, &x509.HostnameError{}):
		return w.outage("has a certificate for another name (%v): give that name with --webhook-server-name", err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return w.outage("is not trusted (%v): give its authority with --webhook-ca-file", err)
	}
	return w.outage("cannot be reached (%v): start it, or correct --webhook", err)
}
