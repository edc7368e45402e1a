import android.content.Context;
import android.content.pm.ApplicationInfo;
import android.system.Os;
import dev.hexlift.Hexlift;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;

/** Starts as an app does, in the current folder, and prints the result. Its arguments are APKs. */
public final class App extends Context {
    private final ApplicationInfo info = new ApplicationInfo();

    private App(String[] apks) {
        info.sourceDir = apks[0];
        info.splitSourceDirs = apks.length > 1 ? Arrays.copyOfRange(apks, 1, apks.length) : null;
        info.nativeLibraryDir = new File("extracted").getAbsolutePath();
    }

    @Override
    public File getCacheDir() {
        return new File("cache").getAbsoluteFile();
    }

    @Override
    public ApplicationInfo getApplicationInfo() {
        return info;
    }

    public static void main(String[] apks) throws IOException {
        System.out.println("started=yes");
        Hexlift.init(new App(apks));
        System.out.println("folder=" + Hexlift.init(new App(apks))); // A second call does no harm.
        for (String name :
                "HEXLIFT_CACHE_DIR HEXLIFT_QNN_DIR ADSP_LIBRARY_PATH DSP_LIBRARY_PATH".split(" ")) {
            System.out.println(name + "=" + Os.getenv(name));
        }
    }
}
