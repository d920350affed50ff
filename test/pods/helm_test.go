//go:build pods

package pods

import "testing"

func TestTheChartAlone(t *testing.T) {
	u := newUser(t, "strata-system", pools)
	u.run(u.documented("Helm", 0))
	u.takeReleaseThroughItsLife("helm", "strata", "charts/strata", "image")
}

func TestTheChartAsASubchart(t *testing.T) {
	u := newUser(t, "rota", shifts)
	u.run(`strata manifests --image ` + image + ` --api test/pods/testdata/shifts.yaml --chart operator/charts/strata
		echo '{apiVersion: v2, name: operator, version: 1.0.0}' > operator/Chart.yaml
		helm3 install operator ./operator --namespace $NS --create-namespace --wait`)
	u.awaitRollout()
	u.refused(`kubectl create -f - <<<'{"apiVersion": "rota.example.com/v1", "kind": "Shift", "metadata": {"name": "late"}, "spec": {"start": "2030-01-01T09:00:00Z"}}'`,
		"a shift starts at nine in Berlin")
	u.takeReleaseThroughItsLife("helm3", "operator", "./operator", "strata.image")
}

// takeReleaseThroughItsLife upgrades an installed chart, rolls it back, uninstalls it and installs it again.
func (u user) takeReleaseThroughItsLife(helm, release, chart, imageValue string) {
	helm += " --namespace $NS "
	wantImage := func(want string) {
		u.awaitRollout()
		u.wantEqual("the pods' images", u.run(`kubectl -n $NS get pods -o jsonpath='{range .items[*]}{.spec.containers[0].image}{"\n"}{end}' | sort -u`), want+"\n")
	}
	wantImage(image)
	w := u.startWriter()
	u.run(helm + "upgrade " + release + " " + chart + " --set " + imageValue + "=" + nextImage)
	wantImage(nextImage)
	w.wantUndisturbed("The upgrade")
	u.run(helm + "rollback " + release)
	wantImage(image)
	w.wantUndisturbed("The rollback")
	objects := w.finish()

	u.run(helm + "uninstall " + release)
	u.awaitUninstalled()
	u.run(helm + "install " + release + " " + chart)
	u.awaitRollout()
	u.wantEqual("the objects after installing again", u.objects(), objects)
	u.run(helm + "uninstall " + release)
}
