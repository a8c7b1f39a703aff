package analysis

import "github.com/wsxd/wsxd/internal/analysis/words"

var (
	localeWords    = words.NewSet("locale lang language culture collate collation lc")
	processorWords = words.NewSet("cpu processor cores")
	// toolchainWords name settings, and platformNames are their values or part of a build's name.
	toolchainWords = words.NewSet(`os arch architecture platform target abi bits endian compiler cc cxx cflags cxxflags flags toolchain
		opt optimization optimisation configuration stdlib stl libc glibc libm runtime vm jvm jdk jre java mono dotnet clr il jit backend rustc
		browser engine node python lua simd sse avx fma fpu math fastmath`)
	platformNames = words.NewSet(`debug release dbg rel relwithdebinfo shipping development optimized optimised asan gcc clang msvc mingw
		win windows linux mac macos osx darwin android ios x86 x64 x86_64 amd arm aarch wasm web chrome chromium firefox safari
		mono il2cpp libc libstdc musl o0 o1 o2 o3 ofast`)
	identityWords = words.NewSet("name hostname user username player nick pid port address ip slot seat id instance")
	contentWords  = words.NewSet("mod mods dlc content map scenario patch rules ruleset assets data version checksum crc")
	argumentWords = words.NewSet("args arguments argv cmdline commandline")
	// An option with one of presentationWords is taken for harmless, and one with ruleWords for part of the game's rules.
	presentationWords = words.NewSet(`window windowed fullscreen width height geometry resolution res display monitor vsync gpu video render
		sound nosound music nomusic sfx audio volume mute log verbose quiet connect join host server port address name nick player user
		local self me my own seat slot lang language locale headless nodraw`)
	rulePrefixes = []string{"no", "use", "server", "sv", "game", "sim", "match"}
	ruleWords    = words.NewSet(`version compat complevel skill difficulty rules ruleset mod mods deh bex dehacked file iwad merge map seed speed fast
		turbo respawn monsters cheat cheats patch dlc scenario tickrate`)

	textWords      = words.NewSet("text name label title message msg string str caption dialog dialogue banner subtitle chars len length width")
	cosmeticWords  = words.NewSet("camera view fps frame render selected selection hover anim animation sound ui local mouse cursor ping")
	timeWords      = words.NewSet("time timestamp at date now clock created")
	calendarWords  = words.NewSet("date day hour night weekday month season")
	generatorParts = words.NewSet("state seed last value gen generator number stream s a b lo hi")
	drawCountWords = words.NewSet("count counter calls draws index idx position pos n")
	summaryWords   = words.NewSet("score total sum count stats hash checksum crc next")
)
