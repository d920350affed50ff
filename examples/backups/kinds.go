package main

import (
	"github.com/strata/strata/pkg/registry"

	"example.com/backups/pkg/apis/backups"
)

type (
	plan  = *backups.BackupPlan
	vault = *backups.Vault
)

var planColumns = []registry.Column[plan]{
	{Name: "Vault", Value: func(p plan) any { return p.Spec.Vault }},
	{Name: "Every", Value: func(p plan) any { return p.Spec.Interval.Duration.String() }},
}

// plans is namespaced, has two versions and a /status, and no /scale.
var plans = registry.Kind[plan]{
	Plural:     "backupplans",
	ShortNames: []string{"bp"},
	Versions: []registry.Version[plan]{{
		Name:    "v1",
		Columns: planColumns,
		Fields:  map[string]func(plan) string{"spec.vault": func(p plan) string { return p.Spec.Vault }},
	}, {
		Name:        "v1alpha1",
		Deprecation: "backups.example.com/v1alpha1 BackupPlan is deprecated; use backups.example.com/v1",
		Columns:     planColumns,
		Paths: func(plan) map[string]string {
			return map[string]string{"spec.interval": "spec.every"}
		},
	}},
	Status:   true,
	Validate: backups.ValidatePlan,
}

// vaults is cluster-scoped, exists only at v1, and has no subresource.
var vaults = registry.Kind[vault]{
	Plural:        "vaults",
	ClusterScoped: true,
	Versions: []registry.Version[vault]{{
		Name:    "v1",
		Columns: []registry.Column[vault]{{Name: "URL", Value: func(v vault) any { return v.Spec.URL }}},
	}},
	Validate: backups.ValidateVault,
}
