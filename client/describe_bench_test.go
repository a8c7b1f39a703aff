//go:build unix

package client_test

import (
	"slices"
	"testing"

	"github.com/wsxd/wsxd/client"
	"github.com/wsxd/wsxd/internal/testutil/clienttest"
)

// BenchmarkDescribe reports medians for 1,000 entities of 8 fields by reflection, without sending them:
//
//	structs-ns    in an array of structs; "classes" are behind references, and "-hash" is without details
//	structs/hand  that over the hand-written description
//	structs-B     the bytes that C# allocates
//	first-ns      C#'s first call, which makes the code
//
// "boxed" is the way that C# takes under IL2CPP.
func BenchmarkDescribe(b *testing.B) {
	b.Run("go", func(b *testing.B) {
		reportFigures(b, func() map[string]float64 { return measureGoDescriptions(b, 1001) })
	})
	for _, runtime := range clienttest.CSharpRuntimes {
		for way := range csharpWriters {
			b.Run(runtime+"/"+way, func(b *testing.B) {
				reportFigures(b, func() map[string]float64 { return measureCSharpDescriptions(b, runtime, way, 501) })
			})
		}
	}
}

func reportFigures(b *testing.B, measure func() map[string]float64) {
	var figures map[string]float64
	for b.Loop() {
		figures = measure()
	}
	b.ReportMetric(0, "ns/op")
	for name, value := range figures {
		b.ReportMetric(value, name)
	}
}

func measureGoDescriptions(b *testing.B, rounds int) map[string]float64 {
	structs := struct{ entities []entity }{randomEntities()}
	var classes struct{ entities []*entity }
	for i := range structs.entities {
		classes.entities = append(classes.entities, &structs.entities[i])
	}
	figures := map[string]float64{}
	for suffix, details := range map[string]client.DetailMode{"": client.PushDetails, "-hash": client.NoDetails} {
		run := timeDescriptions(b, details)
		for name, state := range map[string]any{"structs": &structs, "classes": &classes} {
			hand, reflection := make([]float64, rounds), make([]float64, rounds)
			for i := range rounds {
				hand[i] = run(func(s *client.State) { writeEntities(s, structs.entities) })
				reflection[i] = run(func(s *client.State) { s.Describe(state) })
			}
			slices.Sort(hand)
			slices.Sort(reflection)
			figures[name+suffix+"-ns"], figures[name+suffix+"/hand"] = reflection[rounds/2], reflection[rounds/2]/hand[rounds/2]
		}
	}
	return figures
}
