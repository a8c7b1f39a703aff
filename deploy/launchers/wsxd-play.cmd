@echo off
rem Starts a game with wsxd beside it. Keep this file next to wsxd.exe and your wsxd.toml.
rem Drop the game's .exe on it, or put this in Steam's launch options:
rem   "C:\path\to\wsxd-play.cmd" %command%
if not exist "%~dp0wsxd.exe" goto alone
if not exist "%~dp0wsxd.toml" goto unconfigured
"%~dp0wsxd.exe" run --config "%~dp0wsxd.toml" -- %*
exit /b %errorlevel%

:unconfigured
echo wsxd.toml is not beside this file; wsxd will only record 1>&2
"%~dp0wsxd.exe" run -- %*
exit /b %errorlevel%

:alone
echo wsxd.exe is not beside this file; starting the game without it 1>&2
%*
exit /b %errorlevel%
