package expr

// Functions such as getHours('Europe/Berlin') need the time zone database, and the image has no files for it.
import _ "time/tzdata"
