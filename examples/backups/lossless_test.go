package main

import (
	"testing"

	"github.com/strata/strata/pkg/apitest"
)

func TestLossless(t *testing.T) {
	apitest.Lossless(t, api, apitest.Options{})
}
