package android.os;

public class Build {
    public static final String SOC_MANUFACTURER = System.getProperty("maker", "QTI");
    public static final String SOC_MODEL = System.getProperty("model", "SM8750");

    public static class VERSION {
        public static final int SDK_INT = Integer.getInteger("sdk", 35);
    }
}
