# `hexlift check` knows by this name that the app unpacks its libraries. It still goes if unused.
-keep,allowshrinking class dev.hexlift.Hexlift { public *; }
