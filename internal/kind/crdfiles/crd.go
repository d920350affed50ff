package crdfiles

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"
)

// decodeCRD gives a CRD as kube-apiserver would have it before validation, and its unknown fields as mistakes.
func decodeCRD(o object) (*apiextensionsv1.CustomResourceDefinition, Mistakes) {
	if len(o.crd) > maxCRDBytes {
		return nil, Mistakes{o.mistake("", "it has %d bytes as JSON, and the limit is %d MiB, as in kube-apiserver: shorten its descriptions", len(o.crd), maxCRDBytes>>20)}
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	unknown, err := kjson.UnmarshalStrict(o.crd, crd, kjson.DisallowUnknownFields)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, Mistakes{o.mistake(typeErr.Field, "%s cannot stand here: it must be %s%s", typeErr.Value, typeErr.Type, templateHint(string(o.crd)))}
	} else if err != nil {
		return nil, Mistakes{o.mistake("", "%v", err)}
	}
	var mistakes Mistakes
	for _, err := range unknown {
		// A newer cluster may print more of a status.
		if path := err.(kjson.FieldError).FieldPath(); !strings.HasPrefix(path, "status.") {
			mistakes = append(mistakes, inVersion(crd, o.mistake(path, "unknown field: correct or remove it")))
		}
	}
	crd.ObjectMeta = metav1.ObjectMeta{Name: crd.Name, Labels: crd.Labels, Annotations: crd.Annotations}
	crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	return crd, mistakes
}

// checkCRD decodes and validates a CRD. It returns one even with mistakes, if it decodes.
func checkCRD(o object) (*apiextensionsv1.CustomResourceDefinition, Mistakes) {
	crd, mistakes := decodeCRD(o)
	if crd == nil {
		return nil, mistakes
	}
	if crd.Name != "" && crd.Spec.Group == "" && crd.Spec.Names.Plural == "" && len(crd.Spec.Versions) == 0 {
		return nil, Mistakes{o.mistake("spec", "it has no group, names or versions; if it is a kustomize patch, give the output of 'kubectl kustomize', or only the folder of the whole CRDs")}
	}
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, &internal, nil); err != nil {
		return nil, append(mistakes, o.mistake("", "%v", err))
	}
	var invalid Mistakes
	for _, err := range validate(&internal) {
		// These repeat a mistake of spec.versions, in fields that the file does not have.
		if err.Field != "spec.version" && !strings.HasPrefix(err.Field, "status.") {
			invalid = append(invalid, inVersion(crd, o.mistake(asInV1.Replace(err.Field), "%s", describe(err))))
		}
	}
	// Upstream walks maps, in any order.
	slices.SortStableFunc(invalid, func(a, b Mistake) int { return strings.Compare(a.Field, b.Field) })
	// The way back gives defaults and enums one spelling.
	crd = &apiextensionsv1.CustomResourceDefinition{}
	if err := apiextensionsv1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition(&internal, crd, nil); err != nil {
		return nil, append(mistakes, o.mistake("", "%v", err))
	}
	return crd, append(mistakes, invalid...)
}

// describe leaves out a value that is a whole rule or schema.
func describe(err *field.Error) string {
	switch err.BadValue.(type) {
	case string, bool, int, int32, int64, float64:
	default:
		err.BadValue = field.OmitValueType{}
	}
	// A CEL error goes on to draw an arrow under the rule.
	text, _, _ := strings.Cut(err.ErrorBody(), "\n")
	return text + templateHint(fmt.Sprint(err.BadValue))
}

var helmObject = regexp.MustCompile(`\{\{-? *(\.|\$|include |template |tpl |printf )`)

func templateHint(text string) string {
	if helmObject.MatchString(text) {
		return " (" + unrendered + ")"
	}
	return ""
}

// asInV1 turns the paths of upstream's internal type, which holds once what all versions share, into those of the file.
var asInV1 = prefixes{
	"spec.validation":                          "spec.versions[0].schema",
	"spec.subresources":                        "spec.versions[0].subresources",
	"spec.additionalPrinterColumns":            "spec.versions[0].additionalPrinterColumns",
	"spec.selectableFields":                    "spec.versions[0].selectableFields",
	"spec.conversion.webhookClientConfig":      "spec.conversion.webhook.clientConfig",
	"spec.conversion.conversionReviewVersions": "spec.conversion.webhook.conversionReviewVersions",
}

type prefixes map[string]string

func (p prefixes) Replace(path string) string {
	for from, to := range p {
		if rest, ok := strings.CutPrefix(path, from); ok {
			return to + rest
		}
	}
	return path
}

var versionIndex = regexp.MustCompile(`^spec\.versions\[(\d+)\]`)

// inVersion names the version in which a mistake's field lies, if it lies in one.
func inVersion(crd *apiextensionsv1.CustomResourceDefinition, m Mistake) Mistake {
	if match := versionIndex.FindStringSubmatch(m.Field); match != nil {
		if i, _ := strconv.Atoi(match[1]); i < len(crd.Spec.Versions) {
			m.Version = crd.Spec.Versions[i].Name
		}
	}
	return m
}

// essence returns a CRD without all that has no bearing on how it is served.
func essence(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	bare := &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: crdKind},
		ObjectMeta: metav1.ObjectMeta{Name: crd.Name},
		Spec:       crd.Spec,
	}
	bare.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
	// Without this, a CRD of a Kubernetes group would not be valid again.
	if approval, ok := crd.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation]; ok {
		bare.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: approval}
	}
	return bare
}
