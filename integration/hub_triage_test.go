package integration

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/wsxd/wsxd/internal/hub/hubtest"
	"github.com/wsxd/wsxd/internal/testutil/testenv"
)

func TestTriageInChromium(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	tab, h := openBrowserTab(t), startBundleHub(t)
	const find = "document.querySelector"
	play := func(match, field, build string) {
		zip := base64.StdEncoding.EncodeToString(hubtest.Desync{Match: match, Field: field, Build: build}.Bundles(t)[0])
		tab.until("Stored", fmt.Sprintf(`uploads.querySelector("ul").replaceChildren(); upload([new File([Uint8Array.from(atob(%q), c => c.charCodeAt(0))], "a.zip")])`, zip))
	}
	tab.call("Emulation.setDeviceMetricsOverride", `{"width":390,"height":800,"deviceScaleFactor":1,"mobile":false}`)
	tab.until("Sign in", fmt.Sprintf("location = %q", h.url+"/incidents"))
	tab.until("No incident", fmt.Sprintf("token.value = %q; token.form.submit()", bundleHubAdmin))
	play("m1", "gold", "1.9")
	play("m2", "gold", "1.8")
	play("m3", "wind", "1.9")
	tab.until("1–1 of 1", find+`("[name=match]").value = "M2"; `+find+`(".search").requestSubmit()`)
	tab.until("2 open bugs", find+`(".brand").click()`)
	tab.until("1 open bug", find+`("[name=build]").value = "1.8"; `+find+`(".filter").requestSubmit()`)
	tab.until("2 open bugs", "history.back()")
	waitFor(t, "the menu to agree with the rows", func() bool { return tab.run(find+`("[name=build]").value`) == "" })
	tab.until("1 open bug", find+`("#tick-all").click(); `+find+`("[name=merge]").click()`)
	tab.until("Unmerge", fmt.Sprintf(`location = %s(".title").href + "?game=pong"`, find))
	tab.until("No incident since the mark", find+`("[name=fixed-in]").value = "1.10"; `+find+`("[value=fixed]").click()`)
	mustContain(t, tab.run("location.search"), "game=pong")
	play("m4", "wind", "1.7")
	tab.until("Fixed in 1.10", "document.body.replaceChildren(); location.reload()")
	play("m5", "wind", "1.11")
	tab.until("Reopened in 1.11", "document.body.replaceChildren(); location.reload()")
	tab.until("Fixed in 1.10", find+`("[name=unmerge]").click()`)
	if len(tab.complaints) > 0 {
		t.Errorf("Chromium complains of %q", tab.complaints)
	}
}
