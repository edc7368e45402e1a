package dev.hexlift;

import android.content.Context;
import android.content.pm.ApplicationInfo;
import android.os.Build;
import android.system.ErrnoException;
import android.system.Os;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Prepares an app's process for the Hexagon NPU. It loads no native code, so it also serves apps
 * that use Qualcomm's own backends.
 */
public final class Hexlift {
    private static final String QNN_PLUGIN = "libonnxruntime_providers_qnn.so";

    private Hexlift() {}

    /**
     * Gives hexlift its cache folder, and makes real files of Qualcomm's libraries for this chip,
     * as the DSP cannot read them from an APK. Variables that the app has set are kept.
     *
     * <p>Call it in each process, before anything uses the NPU. The first call after an install or
     * an upgrade copies up to 150 MB, so it is not for the main thread.
     *
     * @return the folder of those libraries, which is also the one to give LiteRT for its dispatch
     *     library; or null if the app has none for this device
     * @throws IOException if an APK is damaged, or the storage is full
     */
    public static synchronized File init(Context context) throws IOException {
        File cache = new File(context.getCacheDir(), "hexlift");
        setUnlessSet("HEXLIFT_CACHE_DIR", cache);

        int version = hexagonVersion();
        if (version == Chips.NONE) {
            return null;
        }
        ApplicationInfo app = context.getApplicationInfo();
        File folder =
                new Unpacker(apksOf(app), version)
                        .provide(new File(app.nativeLibraryDir), new File(cache, "libraries"));
        if (folder == null) {
            return null;
        }
        if (new File(folder, QNN_PLUGIN).exists()) {
            setUnlessSet("HEXLIFT_QNN_DIR", folder);
        }
        putFirst("ADSP_LIBRARY_PATH", folder);
        // Newer drivers read this one in the place of the other, but only if it is set.
        if (Os.getenv("DSP_LIBRARY_PATH") != null) {
            putFirst("DSP_LIBRARY_PATH", folder);
        }
        return folder;
    }

    private static int hexagonVersion() {
        return Build.VERSION.SDK_INT >= 31
                ? Chips.hexagonVersion(Build.SOC_MANUFACTURER, Build.SOC_MODEL)
                : Chips.UNKNOWN;
    }

    private static List<File> apksOf(ApplicationInfo app) {
        List<File> apks = new ArrayList<>();
        apks.add(new File(app.sourceDir));
        if (app.splitSourceDirs != null) {
            for (String split : app.splitSourceDirs) {
                apks.add(new File(split));
            }
        }
        return apks;
    }

    private static void putFirst(String variable, File folder) throws IOException {
        StringBuilder path = new StringBuilder(folder.getPath());
        String old = Os.getenv(variable);
        for (String entry : (old == null ? "" : old).split(";")) {
            if (!entry.isEmpty() && !entry.equals(folder.getPath())) {
                path.append(';').append(entry);
            }
        }
        set(variable, path.toString());
    }

    private static void setUnlessSet(String variable, File folder) throws IOException {
        String old = Os.getenv(variable);
        if (old == null || old.isEmpty()) {
            set(variable, folder.getPath());
        }
    }

    private static void set(String variable, String value) throws IOException {
        try {
            Os.setenv(variable, value, true);
        } catch (ErrnoException e) {
            throw new IOException("hexlift cannot set " + variable, e);
        }
    }
}
