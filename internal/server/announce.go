package server

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/standalone"
)

// announce says that the server is ready, and how to reach it.
func (s *instance) announce() {
	for _, k := range s.catalog.Kinds {
		s.log.Info("Serving", "resource", k.GroupResource().String(),
			"versions", strings.Join(s.servedVersions(k), ","), "storageVersion", s.storageVersions.of(k))
	}
	s.log.Info("Ready", "url", s.localURL())
	if !s.aggregated() {
		_, _ = fmt.Fprintf(s.stdout, "export KUBECONFIG=%s\n", shellQuote(standalone.KubeconfigPath(s.folder)))
	}
}

func (o *Options) servedVersions(k *kind.Kind) []string {
	var served []string
	for _, version := range k.VersionNames() {
		if o.runtimeConfig.serves(k, version) {
			served = append(served, version)
		}
	}
	return served
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
