import java.nio.ByteBuffer;
import java.util.ArrayList;

public class Hog {
    public static void main(String[] args) {
        var kept = new ArrayList<ByteBuffer>();
        for (int i = 0; i < 128; i++) {
            kept.add(args.length > 0 ? ByteBuffer.allocateDirect(1 << 20) : ByteBuffer.allocate(1 << 20));
        }
    }
}
