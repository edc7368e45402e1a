package android.content;

import android.content.pm.ApplicationInfo;
import java.io.File;

/** Like the classes beside it, this stands in for Android's, with only what hexlift uses. */
public abstract class Context {
    public abstract File getCacheDir();

    public abstract ApplicationInfo getApplicationInfo();
}
