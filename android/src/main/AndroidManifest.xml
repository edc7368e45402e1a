<?xml version="1.0" encoding="utf-8"?>
<!-- Gradle merges this into the app's manifest. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
    <application>
        <!-- From target SDK 31, an app loads only the vendor's libraries that it names. It is not
             required, so that the app still installs on a phone with no Hexagon NPU. -->
        <uses-native-library
            android:name="libcdsprpc.so"
            android:required="false" />
    </application>
</manifest>
