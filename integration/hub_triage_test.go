package integration

import "fmt"

// triage takes a hub that has one match, with stale-value in build 1.9, through finding, merging, fixing and reopening.
func (b *browserTab) triage(address string, play func(bug, build string)) {
	b.t.Helper()
	const (
		find   = "document.querySelector"
		reload = "document.body.replaceChildren(); location.reload()"
	)
	play("stale-value", "1.8")
	play("extra-draw", "1.9")
	b.until("1–3 of 3", fmt.Sprintf("location = %q", address+"/incidents"))
	b.until("1–1 of 1", find+`("[name=match]").value = "MATCH-2"; `+find+`("[name=tester]").value = "qa-2"; `+find+`(".search").requestSubmit()`)
	b.until("2 of 2 bundles", find+`(".title").click()`)
	mustContain(b.t, b.run("document.body.innerText"), "match-2", "qa-1", "qa-2")

	b.until("2 open bugs", find+`(".brand").click()`)
	b.until("1 open bug", find+`("[name=build]").value = "1.8"; `+find+`(".filter").requestSubmit()`)
	b.until("2 open bugs", "history.back()")
	waitFor(b.t, "the menu to agree with the rows", func() bool { return b.run(find+`("[name=build]").value`) == "" })
	b.until("1 open bug", find+`("#tick-all").click(); `+find+`("[name=merge]").click()`)
	b.until("Unmerge", "location = "+find+`(".title").href + "?build=1.9"`)
	b.until("No incident since the mark", find+`("[name=fixed-in]").value = "1.10"; `+find+`("[value=fixed]").click()`)
	mustContain(b.t, b.run("location.search"), "build=1.9")

	play("extra-draw", "1.9")
	b.until("1–3 of 3", reload)
	mustContain(b.t, b.run("document.body.innerText"), "Fixed in 1.10")
	play("extra-draw", "1.11")
	b.until("Reopened in 1.11", reload)
	b.until("Fixed in 1.10", find+`("[name=unmerge]").click()`)
}
